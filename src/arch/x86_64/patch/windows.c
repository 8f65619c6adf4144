/* A jump takes five bytes, or two if it leads to five bytes of padding nearby.
 *
 *     test edi, edi      85 ff            e9 xx xx xx xx   jmp trampoline
 *     je   .out          74 07
 *     mov  eax, 1        b8 01 00 00 00   ...              the rest of the window is never run
 *     ...
 *   .out:
 *     ret                c3               c3               no room for a jump, but only copies lead here */
#include "engine/process/patch/windows.h"

#include "arch/x86_64/patch/instructions.h"

enum { DEPTH_LIMIT = 3, SOURCE_LIMIT = 64, EFFORT_LIMIT = 2000 };

struct planner {
    struct code_map *map;
    struct arena *arena;
    struct windows *windows;
    bool uses_islands;
    unsigned effort;
};

static bool capture(struct planner *planner, uint64_t address, unsigned depth);

/* A direct call can move, since its copy pushes the original return address. */
static bool can_move(const struct code_map *map, const struct x86_instruction *instruction)
{
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    if (instruction->flow == X86_STOPS || instruction->flow == X86_BRANCHES_OTHER || decoded->address_width != 64 ||
        decoded->meta.category == ZYDIS_CATEGORY_SYSCALL || decoded->meta.category == ZYDIS_CATEGORY_INTERRUPT)
        return false;
    if (decoded->mnemonic == ZYDIS_MNEMONIC_CALL && !instruction_has_target(instruction) &&
        !instruction_has_reference(instruction))
        return false;
    return !map->looks_faults_up || !instruction_may_fault(map, instruction);
}

static bool decode_free(const struct code_map *map, uint64_t address, struct x86_instruction *out)
{
    unsigned marks = code_map_marks(map, address);
    if (!(marks & CODE_STARTS) || marks & (CODE_TAKEN | CODE_STAYS) || !code_map_decode(map, address, out))
        return false;
    for (unsigned offset = 1; offset < out->decoded.length; offset++)
        if (code_map_marks(map, address + offset) & (CODE_STARTS | CODE_BRANCHED_TO | CODE_TAKEN | CODE_STAYS))
            return false; /* something jumps over its prefix, or a function starts inside it */
    return true;
}

static bool is_free_padding(const struct code_map *map, uint64_t start, uint64_t end)
{
    for (uint64_t address = start; address < end; address++)
        if ((code_map_marks(map, address) & (CODE_IS_PADDING | CODE_TAKEN | CODE_STAYS)) != CODE_IS_PADDING)
            return false;
    return true;
}

/* A jump never crosses a page, so that one write puts all of it in place. */
static bool is_within_page(uint64_t start, uint64_t size)
{
    return start % PAGE_BYTES + size <= PAGE_BYTES;
}

/* The window from `start` that holds `site` and has room for a jump of `size` bytes. */
static bool measure(const struct code_map *map, uint64_t start, uint64_t site, uint64_t size, struct window *out)
{
    struct x86_instruction instruction;
    uint64_t end = start;
    for (bool goes_on = true; goes_on && (end < start + size || end <= site); end += instruction.decoded.length) {
        if (!decode_free(map, end, &instruction) || (end != start && code_map_marks(map, end) & CODE_PINNED) ||
            !can_move(map, &instruction))
            return false;
        goes_on = instruction_falls_through(&instruction);
    }
    *out = (struct window){start, end, larger(end, start + size), .is_entered = true};
    return end > site && is_free_padding(map, end, out->reach) && is_within_page(start, size);
}

static bool find_island(const struct code_map *map, struct window *window)
{
    uint64_t from = window->start + SHORT_JUMP_SIZE;
    for (uint64_t island = from - smaller(from, -INT8_MIN); island <= from + INT8_MAX; island++) {
        bool is_apart = island + JUMP_SIZE <= window->start || island >= window->reach;
        if (is_apart && is_free_padding(map, island, island + JUMP_SIZE) && is_within_page(island, JUMP_SIZE)) {
            window->island = island;
            return true;
        }
    }
    return false;
}

static void mark_range(struct code_map *map, uint64_t start, uint64_t end, unsigned set, unsigned cleared)
{
    for (uint64_t address = start; address < end; address++)
        map->marks[address - map->start] = (map->marks[address - map->start] | set) & ~cleared;
}

static void set_marks(struct code_map *map, const struct window *window, unsigned set, unsigned cleared)
{
    mark_range(map, window->start, window->reach, set, cleared);
    if (window->island)
        mark_range(map, window->island, window->island + JUMP_SIZE, set, cleared);
}

static void give_back(struct code_map *map, const struct window *window)
{
    if (window->hook)
        code_map_mark(map, window->start, CODE_PENDING);
    else
        set_marks(map, window, 0, CODE_TAKEN);
}

/* All that leads to the instruction comes to its hook already. */
static bool take_hook(struct code_map *map, uint64_t address, bool stays, struct arena *arena, struct windows *windows)
{
    const struct hook *hook = hooks_at(&map->hooks, address);
    struct x86_instruction instruction;
    if (!hook || hook->is_taken || !(code_map_marks(map, address) & CODE_PENDING) ||
        !code_map_decode(map, address, &instruction) ||
        (stays ? hook->length : hook->length != instruction.decoded.length || !can_move(map, &instruction)))
        return false;
    mark_range(map, address, address + 1, 0, CODE_PENDING);
    VECTOR_PUSH(arena, windows,
                (struct window){address, address + hook->length, address + hook->length, 0, true, hook});
    return true;
}

static uint64_t previous_instruction(const struct code_map *map, uint64_t address)
{
    for (uint64_t back = 1; back <= X86_LONGEST; back++)
        if (code_map_marks(map, address - back) & CODE_STARTS)
            return address - back;
    return 0;
}

static bool capture_source(struct planner *planner, const struct window *window, uint64_t source, unsigned depth)
{
    return (source >= window->start && source < window->end) || (depth > 0 && capture(planner, source, depth - 1));
}

/* Captures all that leads into the window other than through its jump. */
static bool capture_sources(struct planner *planner, const struct window *window, unsigned depth)
{
    const struct code_map *map = planner->map;
    if (!window->is_entered && code_map_marks(map, window->start) & CODE_FALLS_HERE &&
        !capture(planner, previous_instruction(map, window->start), depth ? depth - 1 : 0))
        return false;
    for (uint64_t address = window->start + window->is_entered; address < larger(window->end, window->start + 1);
         address++) {
        size_t count = 0;
        const struct code_branch *sources =
            code_map_marks(map, address) & CODE_BRANCHED_TO ? code_map_sources(map, address, &count) : NULL;
        for (size_t index = 0; index < count; index++)
            if (count > SOURCE_LIMIT || !capture_source(planner, window, map->start + sources[index].source, depth))
                return false;
    }
    return true;
}

/* A window is listed after those of its sources. */
static bool try_window(struct planner *planner, struct window window, unsigned depth)
{
    struct windows *windows = planner->windows;
    size_t before = windows->count;
    set_marks(planner->map, &window, CODE_TAKEN | CODE_PENDING, 0);
    if (++planner->effort < EFFORT_LIMIT && capture_sources(planner, &window, depth)) {
        set_marks(planner->map, &window, 0, CODE_PENDING);
        VECTOR_PUSH(planner->arena, windows, window);
        return true;
    }
    set_marks(planner->map, &window, 0, CODE_TAKEN | CODE_PENDING);
    while (windows->count > before)
        give_back(planner->map, &windows->items[--windows->count]);
    return false;
}

static bool try_without_jump(struct planner *planner, uint64_t address, unsigned depth)
{
    const struct code_map *map = planner->map;
    struct x86_instruction instruction;
    unsigned marks = code_map_marks(map, address);
    if (marks & CODE_PINNED || !(marks & (CODE_FALLS_HERE | CODE_BRANCHED_TO)) ||
        !decode_free(map, address, &instruction) || !can_move(map, &instruction))
        return false;
    if (depth == 0 && marks & CODE_FALLS_HERE && !(code_map_marks(map, address - 1) & CODE_TAKEN))
        return false;
    uint64_t end = address + instruction.decoded.length;
    return try_window(planner, (struct window){address, end, end}, depth);
}

/* `depth` is how many steps of branches leading to branches may be captured for it. */
static bool capture(struct planner *planner, uint64_t address, unsigned depth)
{
    const struct code_map *map = planner->map;
    if (code_map_marks(map, address) & CODE_TAKEN)
        return !(code_map_marks(map, address) & CODE_PENDING) ||
               take_hook(planner->map, address, false, planner->arena, planner->windows);
    for (uint64_t start = address; start && address - start < JUMP_SIZE + X86_LONGEST;
         start = previous_instruction(map, start)) {
        struct window window;
        if (measure(map, start, address, JUMP_SIZE, &window) && try_window(planner, window, depth))
            return true;
        if (planner->uses_islands && measure(map, start, address, SHORT_JUMP_SIZE, &window) &&
            find_island(map, &window) && try_window(planner, window, depth))
            return true;
        if (address - start >= JUMP_SIZE ||
            (code_map_marks(map, start) & (CODE_FALLS_HERE | CODE_PINNED)) != CODE_FALLS_HERE)
            break;
    }
    return try_without_jump(planner, address, depth);
}

bool windows_capture(struct code_map *map, uint64_t address, bool uses_islands, struct arena *arena,
                     struct windows *windows)
{
    for (unsigned depth = 0; depth <= DEPTH_LIMIT; depth++)
        if (capture(&(struct planner){map, arena, windows, uses_islands, 0}, address, depth))
            return true;
    return false;
}

bool windows_intercept(struct code_map *map, uint64_t address, bool uses_islands, struct arena *arena,
                       struct windows *windows)
{
    unsigned marks = code_map_marks(map, address);
    if (!(marks & CODE_STARTS) || marks & (CODE_PINNED | CODE_TAKEN | CODE_STAYS))
        return take_hook(map, address, true, arena, windows);
    for (unsigned depth = 1; depth <= DEPTH_LIMIT + 1; depth++)
        if (try_window(&(struct planner){map, arena, windows, uses_islands, 0},
                       (struct window){address, address, address}, depth))
            return true;
    return false;
}
