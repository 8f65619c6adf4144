/*     area:  dq support_fire, support_count, support_fire_plainly, and those for filters
 *            ...
 *     copy:  lea  rsp, [rsp - 128]     step over the red zone, if that may be in use      \
 *            call [area]               or one of the others                                | before an
 *     back:  nop  [skipped, site]      constants, for the support code                     | instruction
 *            nop  [distance]           from back to the site                               | that is a site
 *            nop  [counter]            if it has one                                       |
 *            lea  rsp, [rsp + 128]                                                        /
 *     hook:  nop; nop                  see engine/patched/journal.h
 *            the instruction, adjusted for its new place
 *            ...
 *            jmp  the instruction after the window, or its copy */
#include "engine/process/patch/trampolines.h"

#include "arch/x86_64/patch/instructions.h"
#include "engine/process/support.h"
#include "image/code/system_calls.h"
#include "image/unwind/eh_frame.h"
#include "machine/operand.h"

#include <string.h>
#include <sys/syscall.h>

enum { FIRING_SIZE = 41, LONGEST_GROWTH = 20 };
enum { AWAITED_REGISTERS = X86_R15 + 1 };
enum { WAY_OF_WATCH, WAY_OF_COUNTER, WAY_OF_PROBE, WAY_OF_SKIPS, WAY_OF_AWAITED };
enum { WAYS_IN = WAY_OF_AWAITED + AWAITED_REGISTERS };

/* A distance of four bytes that ends at `end`, to be filled in once every copy has its place. */
struct link {
    size_t end;
    uint64_t target; /* in the file */
};

struct emitter {
    const struct module_plan *plan;
    struct arena *arena;
    struct text *code;
    struct table copies; /* by address in the file, the offset in `code` */
    struct {
        VECTOR_OF(struct link);
    } links;
    struct trampolines made;
};

static bool is_endbr(const struct code_map *map, uint64_t address)
{
    struct x86_instruction instruction;
    return code_map_decode(map, address, &instruction) && instruction.decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64;
}

static void add_firing(struct module_plan *plan, struct arena *arena, uint64_t address, struct firing_site site)
{
    struct firings **firings = (struct firings **)table_slot(&plan->sites, arena, &address, sizeof address);
    if (!*firings)
        *firings = ARENA_NEW(arena, struct firings);
    VECTOR_PUSH(arena, *firings, site);
    plan->firing_count++;
}

/* An indirect call must find endbr64 where it lands, so the probe goes just after one where nothing else leads there.
 */
bool module_plan_add(struct module_plan *plan, struct arena *arena, struct firing_site site)
{
    uint64_t after = site.address + 4;
    bool moves = is_endbr(&plan->map, site.address) &&
                 !(code_map_marks(&plan->map, after) & (CODE_PINNED | CODE_BRANCHED_TO)) &&
                 windows_capture(&plan->map, after, plan->uses_islands, arena, &plan->windows);
    if (!moves && !windows_capture(&plan->map, site.address, plan->uses_islands, arena, &plan->windows))
        return false;
    add_firing(plan, arena, moves ? after : site.address, site);
    return true;
}

bool module_plan_intercept(struct module_plan *plan, struct arena *arena, struct firing_site site)
{
    if (!windows_intercept(&plan->map, site.address, plan->uses_islands, arena, &plan->windows))
        return false;
    add_firing(plan, arena, site.address, site);
    return true;
}

size_t trampolines_count_hooks(const struct module_plan *plan)
{
    size_t count = 0;
    VECTOR_EACH(window, &plan->windows)
        for (uint64_t address = window->start; address < larger(window->end, window->start + 1); address++)
            count += address == window->start || code_map_marks(&plan->map, address) & CODE_STARTS;
    return count;
}

/* A hook may need padding, once in a page. */
uint64_t trampolines_size(const struct module_plan *plan)
{
    uint64_t size =
        WAYS_IN * sizeof(uint64_t) + plan->firing_count * FIRING_SIZE + trampolines_count_hooks(plan) * JUMP_SIZE;
    VECTOR_EACH(window, &plan->windows)
        size += 3 * (window->end - window->start) + LONGEST_GROWTH + JUMP_SIZE;
    return size + (size / PAGE_BYTES + 2) * JUMP_SIZE;
}

static void put(struct emitter *emitter, const char *opcode, uint32_t operand)
{
    text_add(emitter->code, opcode);
    text_append(emitter->code, &operand, sizeof operand);
}

static void put_link(struct emitter *emitter, const char *opcode, uint64_t target)
{
    put(emitter, opcode, 0);
    VECTOR_PUSH(emitter->arena, &emitter->links, (struct link){emitter->code->length, target});
}

/* A goroutine's stack may have no room for a red zone. Only the C in a Go program is described by .eh_frame. */
static bool may_use_red_zone(const struct module_plan *plan, struct firing_site firing)
{
    return !firing.is_frameless && plan->map.bytes[firing.address - plan->map.start] != X86_RET &&
           (!plan->map.is_go || frame_range_at(plan->module->image, firing.address));
}

static unsigned way_of(struct firing_site firing)
{
    if (firing.counter)
        return WAY_OF_COUNTER;
    if (firing.filter != FILTER_NONE)
        return firing.filter == FILTER_SKIPS ? WAY_OF_SKIPS : WAY_OF_AWAITED + firing.awaited_register;
    return firing.site < RT_CONTROL ? WAY_OF_WATCH : WAY_OF_PROBE;
}

static void put_firing(struct emitter *emitter, struct firing_site firing)
{
    const struct module_plan *plan = emitter->plan;
    uint8_t skipped = may_use_red_zone(plan, firing) ? RED_ZONE : 0;
    if (skipped)
        text_add(emitter->code, "\x48\x8d\x64\x24\x80");
    put(emitter, "\xff\x15", way_of(firing) * sizeof(uint64_t) - (uint32_t)(emitter->code->length + 6));
    uint64_t back = plan->area + emitter->code->length;
    text_append(emitter->code, (const uint8_t[]){0x0f, 0x1f, 0x84, skipped}, 4);
    put(emitter, "", firing.site);
    put(emitter, "\x0f\x1f\x80", plan->module->bias + firing.address - back);
    if (firing.counter)
        put(emitter, "\x0f\x1f\x80", firing.counter - 1);
    if (skipped)
        put(emitter, "\x48\x8d\xa4\x24", skipped);
}

static void put_copy(struct emitter *emitter, const struct x86_instruction *instruction)
{
    const struct module_plan *plan = emitter->plan;
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    bool is_call = decoded->mnemonic == ZYDIS_MNEMONIC_CALL;
    if (is_call) {
        uint64_t back = plan->module->bias + instruction->address + decoded->length;
        put(emitter, "\x68", back);
        put(emitter, "\xc7\x44\x24\x04", back >> 32);
    }
    if (instruction_has_target(instruction)) {
        const char branch[] = {0x0f, (char)(0x80 | (decoded->opcode & 0x0f)), 0};
        put_link(emitter, instruction->flow == X86_BRANCHES ? branch : "\xe9", instruction->target);
        return;
    }
    size_t start = emitter->code->length;
    text_append(emitter->code, plan->map.bytes + (instruction->address - plan->map.start), decoded->length);
    if (is_call)
        emitter->code->bytes[start + decoded->raw.modrm.offset] = 0x25; /* call [rip + x] becomes jmp [rip + x] */
    if (instruction_has_reference(instruction)) {
        uint32_t distance =
            plan->module->bias + instruction_reference(instruction) - (plan->area + emitter->code->length);
        memcpy(emitter->code->bytes + start + decoded->raw.disp.offset, &distance, sizeof distance);
    }
}

static void add_counterpart(struct emitter *emitter, uint64_t original, struct counterparts *counterparts)
{
    VECTOR_PUSH(emitter->arena, counterparts,
                (struct counterpart){original, emitter->plan->area + emitter->code->length});
}

/* Starts the copy of the instruction at `address`, with its firings and its hook. */
static void begin_copy(struct emitter *emitter, const struct window *window, uint64_t address, uint32_t length,
                       struct counterparts *counterparts)
{
    const struct module_plan *plan = emitter->plan;
    size_t offset = emitter->code->length;
    *table_slot(&emitter->copies, emitter->arena, &address, sizeof address) =
        arena_copy(emitter->arena, &offset, sizeof offset);
    if (address != window->start || !window->is_entered)
        add_counterpart(emitter, plan->module->bias + address, counterparts);
    if (window->hook) {
        add_counterpart(emitter, window->hook->place + HOOK_SECOND_INSTRUCTION, counterparts);
        add_counterpart(emitter, window->hook->place + JUMP_SIZE, counterparts);
    }
    const struct firings *firings = table_find(&plan->sites, &address, sizeof address);
    for (size_t index = 0; firings && index < firings->count; index++)
        put_firing(emitter, firings->items[index]);
    while ((plan->area + emitter->code->length) % PAGE_BYTES > PAGE_BYTES - JUMP_SIZE)
        text_add(emitter->code, "\x90");
    VECTOR_PUSH(emitter->arena, &emitter->made.hooks,
                (struct journal_hook){(int32_t)(plan->module->bias + address - plan->area), offset,
                                      emitter->code->length, length});
    text_append(emitter->code, EMPTY_HOOK, JUMP_SIZE);
}

static void put_window(struct emitter *emitter, const struct window *window, struct counterparts *counterparts)
{
    const struct module_plan *plan = emitter->plan;
    if (window->start == window->end) {
        begin_copy(emitter, window, window->start, 0, counterparts);
        put(emitter, "\xe9", plan->module->bias + window->start - (plan->area + emitter->code->length + JUMP_SIZE));
        return;
    }
    struct x86_instruction instruction = {0};
    size_t start = 0;
    for (uint64_t address = window->start; address < window->end && code_map_decode(&plan->map, address, &instruction);
         address += instruction.decoded.length) {
        begin_copy(emitter, window, address, instruction.decoded.length, counterparts);
        start = emitter->code->length;
        put_copy(emitter, &instruction);
    }
    if (!instruction_falls_through(&instruction) || instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CALL)
        return;
    /* The other run's copy is as long as this one. */
    if (window->hook)
        add_counterpart(emitter, window->hook->place + JUMP_SIZE + (emitter->code->length - start), counterparts);
    put_link(emitter, "\xe9", window->end);
}

/* Where the instruction at `address` runs, as far as this run's patches go. */
static uint64_t own_place_of(const struct emitter *emitter, uint64_t address)
{
    const size_t *offset = table_find(&emitter->copies, &address, sizeof address);
    return offset ? emitter->plan->area + *offset : emitter->plan->module->bias + address;
}

static void fill_links(struct emitter *emitter)
{
    const struct module_plan *plan = emitter->plan;
    VECTOR_EACH(link, &emitter->links) {
        const struct hook *hook = hooks_at(&plan->map.hooks, link->target);
        uint32_t distance = (hook ? hook->copy : own_place_of(emitter, link->target)) - (plan->area + link->end);
        memcpy(emitter->code->bytes + link->end - sizeof distance, &distance, sizeof distance);
        emitter->made.rest_on_others |= hook != NULL;
    }
}

static void add_patches(struct emitter *emitter, const struct window *window)
{
    const struct module_plan *plan = emitter->plan;
    uint64_t address = window->island ? window->island : window->start;
    struct patch patch = {window->hook ? window->hook->place : plan->module->bias + address, JUMP_SIZE,
                          .patched = {0xe9}};
    uint32_t distance = own_place_of(emitter, window->start) - (patch.address + JUMP_SIZE);
    memcpy(patch.original, window->hook ? (const uint8_t *)EMPTY_HOOK : plan->map.bytes + (address - plan->map.start),
           JUMP_SIZE);
    memcpy(patch.patched + 1, &distance, sizeof distance);
    VECTOR_PUSH(emitter->arena, &emitter->made.patches, patch);
    emitter->made.rest_on_others |= window->hook != NULL;
    if (!window->island)
        return;
    patch = (struct patch){plan->module->bias + window->start, SHORT_JUMP_SIZE,
                           .patched = {0xeb, window->island - window->start - SHORT_JUMP_SIZE}};
    memcpy(patch.original, plan->map.bytes + (window->start - plan->map.start), SHORT_JUMP_SIZE);
    VECTOR_PUSH(emitter->arena, &emitter->made.patches, patch);
}

/* A new thread runs a little of the C library before it registers for restartable sequences, and looks as if it had. */
static bool registers_sequences(const struct module *module)
{
    VECTOR_EACH(site, system_call_sites_of(module->image))
        if (site->number == SYS_rseq)
            return true;
    return false;
}

struct trampolines trampolines_emit(const struct module_plan *plan, uint64_t support, struct arena *arena,
                                    struct text *code, struct counterparts *counterparts)
{
    struct emitter emitter = {.plan = plan, .arena = arena, .code = code};
    bool is_early = registers_sequences(plan->module);
    uint64_t ways_in[WAYS_IN] = {
        [WAY_OF_WATCH] = support + (support_fire - support_start),
        [WAY_OF_COUNTER] = support + ((is_early ? support_count_atomically : support_count) - support_start),
        [WAY_OF_PROBE] = support + ((is_early ? support_fire : support_fire_plainly) - support_start),
        [WAY_OF_SKIPS] = support + (support_fire_after_skips - support_start),
    };
    for (size_t index = 0; index < AWAITED_REGISTERS; index++)
        ways_in[WAY_OF_AWAITED + index] =
            support + (support_fire_if_awaited - support_start) +
            index * (support_fire_if_awaited_end - support_fire_if_awaited) / AWAITED_REGISTERS;
    text_append(code, ways_in, sizeof ways_in);
    emitter.made.code_start = code->length;
    VECTOR_EACH(window, &plan->windows)
        put_window(&emitter, window, counterparts);
    fill_links(&emitter);
    VECTOR_EACH(window, &plan->windows)
        if (window->is_entered)
            add_patches(&emitter, window);
    return emitter.made;
}
