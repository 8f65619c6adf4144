#include "managed/jvm/methods.h"

#include "base/text.h"
#include "machine/jvm_frame.h"
#include "machine/stack_frame.h"
#include "managed/jvm/steps.h"

enum { HAS_LINES = 1, MOST_INLINED = 256, MOST_STUBS = 1 << 13, LONGEST_STUB_NAME = 64, FRAME_COST = 256 };

static uint64_t body_of(struct jvm *jvm, uint64_t method)
{
    return jvm_word(jvm, method + jvm->layout->code.method_body);
}

static uint64_t pool_of(struct jvm *jvm, uint64_t body)
{
    return jvm_word(jvm, body + jvm->layout->code.body_pool);
}

struct jvm_class *jvm_class_of_method(struct jvm *jvm, uint64_t method)
{
    return jvm_class_at(jvm, jvm_word(jvm, pool_of(jvm, body_of(jvm, method)) + jvm->layout->code.pool_class));
}

static uint32_t packed_signed(struct jvm *jvm, uint64_t *next)
{
    uint32_t folded = jvm_packed(jvm, next);
    return folded >> 1 ^ -(folded & 1);
}

/* The table follows the bytecodes. Each byte moves the index and the line, unless it says that two numbers do. */
static int line_at(struct jvm *jvm, uint64_t body, int64_t wanted)
{
    enum { LONG_ENTRY = 0xff, LINE_BITS = 3 };
    const struct jvm_layout *layout = jvm->layout;
    uint64_t size = jvm_short(jvm, body + layout->code.body_code_size);
    if (!(jvm_byte(jvm, body + layout->body_flags) & HAS_LINES) || (uint64_t)wanted >= size)
        return 0;
    uint32_t index = 0, line = 0, best_index = 0, best_line = 0;
    uint64_t next = body + layout->code.body_size + size;
    for (uint8_t entry = 0; (entry = jvm_byte(jvm, next++)) && jvm_spend(jvm, 1);) {
        index += entry == LONG_ENTRY ? packed_signed(jvm, &next) : (uint32_t)entry >> LINE_BITS;
        line += entry == LONG_ENTRY ? packed_signed(jvm, &next) : entry % (1U << LINE_BITS);
        if (index == wanted)
            return (uint16_t)line;
        if (index < wanted && index >= best_index) {
            best_index = index;
            best_line = line;
        }
    }
    return (uint16_t)best_line;
}

const char *jvm_source_path(struct arena *arena, const char *class, const char *file)
{
    const char *dot = strrchr(class, '.');
    if (!file || !dot)
        return file;
    char *path = arena_format(arena, "%.*s%s", (int)(dot + 1 - class), class, file);
    for (ptrdiff_t index = 0; index <= dot - class; index++)
        path[index] = path[index] == '.' ? '/' : path[index];
    return path;
}

bool jvm_add_method(struct jvm *jvm, uint64_t method, int64_t index, struct managed_frames *out)
{
    struct arena *arena = &jvm->snapshot->arena;
    uint64_t body = body_of(jvm, method);
    uint64_t pool = pool_of(jvm, body);
    const struct jvm_class *class = jvm_class_of_method(jvm, method);
    const char *name = class ? jvm_pool_symbol(jvm, pool, jvm_short(jvm, body + jvm->layout->body_name)) : NULL;
    if (!name || !jvm_spend(jvm, FRAME_COST + 2 * strlen(class->name)))
        return false;
    const char *file =
        jvm_source_path(arena, class->name, jvm_pool_symbol(jvm, pool, jvm_short(jvm, pool + jvm->layout->pool_file)));
    /* A native method, and the class of a lambda, only pass the call on. */
    bool is_library = jvm_name_is_library(class->name) || !jvm_short(jvm, body + jvm->layout->code.body_code_size) ||
                      (!file && strstr(class->name, "$$Lambda"));
    managed_frames_add(arena, out,
                       (struct managed_frame){arena_format(arena, "%s.%s", class->name, name), file,
                                              line_at(jvm, body, index), .is_library = is_library});
    return true;
}

static bool add_frame(struct jvm *jvm, uint64_t method, int64_t index, struct jvm_frames *out)
{
    if (!jvm_add_method(jvm, method, index, &out->frames))
        return false;
    VECTOR_PUSH(&jvm->snapshot->arena, &out->classes, jvm_class_of_method(jvm, method));
    return true;
}

static bool add_interpreted(struct jvm *jvm, const struct jvm_site *site, struct jvm_frames *out)
{
    uint64_t body = body_of(jvm, site->code);
    return jvm_method_version(jvm, body) == site->version &&
           add_frame(jvm, site->code, (int64_t)(site->place - body - jvm->layout->code.body_size), out);
}

/* An nmethod has a record for each call and each safepoint, in order. */
struct record {
    int32_t offset;
    uint32_t scope; /* where that is, in the data of scopes; or 0 */
};

/* The last record before `offset`, and the one after that. */
static void find_records(struct jvm *jvm, uint64_t nmethod, uint64_t data, int64_t offset, struct record out[2])
{
    const struct jvm_layout *layout = jvm->layout;
    int64_t start = jvm_int(jvm, nmethod + layout->nmethod_pcs);
    int64_t size = jvm_int(jvm, nmethod + layout->nmethod_pcs_end) - start;
    uint64_t stride = layout->pc_record_size;
    uint64_t count = size > 0 && stride ? size / stride : 0;
    uint64_t low = 0;
    for (uint64_t high = count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (jvm_int(jvm, data + start + middle * stride) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    for (uint64_t index = 0; index < 2; index++)
        if (low + index - 1 < count)
            snapshot_read(jvm->snapshot, data + start + (low + index - 1) * stride, &out[index], sizeof *out);
}

/* The methods that are inlined at a record, the innermost first. */
struct scopes {
    struct {
        uint64_t method;
        int64_t index;
    } items[MOST_INLINED];
    size_t count;
};

/* A scope is where its caller's is, the number of its method, and one more than the index of its bytecode. */
static bool read_scopes(struct jvm *jvm, uint64_t nmethod, uint64_t data, uint32_t scope, struct scopes *out)
{
    const struct jvm_layout *layout = jvm->layout;
    bool is_apart = layout->code.has_offsets;
    uint64_t scopes = is_apart ? data + jvm_int(jvm, nmethod + layout->nmethod_scopes)
                               : jvm_word(jvm, nmethod + layout->nmethod_scopes);
    uint64_t methods =
        is_apart ? jvm_word(jvm, nmethod + layout->blob_mutable) + jvm_int(jvm, nmethod + layout->blob_relocation_size)
                 : nmethod + jvm_int(jvm, nmethod + layout->nmethod_metadata);
    for (out->count = 0; scope && out->count < MOST_INLINED && jvm_spend(jvm, WORD_BYTES); out->count++) {
        uint64_t next = scopes + scope;
        scope = jvm_packed(jvm, &next);
        out->items[out->count].method = jvm_word(jvm, methods + WORD_BYTES * (jvm_packed(jvm, &next) - UINT64_C(1)));
        out->items[out->count].index = (int64_t)larger(jvm_packed(jvm, &next), 1) - 1; /* a method locks at -1 */
    }
    return !scope;
}

/* Leaves out the inner scopes that `other` lacks, and returns how many. The next has no line if they differ in it. */
static size_t keep_common(struct jvm *jvm, struct scopes *scopes, const struct scopes *other)
{
    size_t inner = scopes->count;
    for (size_t others = other->count; inner && others; inner--, others--) {
        __auto_type ours = &scopes->items[inner - 1];
        __auto_type theirs = &other->items[others - 1];
        if (ours->method != theirs->method)
            break;
        if (ours->index != theirs->index) {
            uint64_t body = body_of(jvm, ours->method);
            ours->index = line_at(jvm, body, ours->index) == line_at(jvm, body, theirs->index) ? ours->index : -1;
            return inner - 1;
        }
    }
    return inner;
}

/* The VM keeps no trace of a method that it has inlined whole, so any call may have become one. An operand can pass for
 * a call too. The last two are the VM's own bytecodes. */
static bool may_have_inlined(struct jvm *jvm, uint64_t method)
{
    enum { INVOKE_VIRTUAL = 0xb6, INVOKE_DYNAMIC = 0xba, INVOKE_FINAL = 0xe3, INVOKE_HANDLE = 0xe9 };
    uint64_t body = body_of(jvm, method);
    uint64_t size = jvm_short(jvm, body + jvm->layout->code.body_code_size);
    for (uint64_t index = 0; index < size && jvm_spend(jvm, 1); index++) {
        uint8_t code = jvm_byte(jvm, body + jvm->layout->code.body_size + index);
        if ((code >= INVOKE_VIRTUAL && code <= INVOKE_DYNAMIC) || code == INVOKE_FINAL || code == INVOKE_HANDLE)
            return true;
    }
    return false;
}

/* Between its records, the VM does not say which inlined method an instruction is of. One that comes before a loop's
 * safepoint is taken to be in that loop. Of any other, only what the records on both sides agree on is given. */
static bool add_compiled(struct jvm *jvm, const struct jvm_site *site, struct jvm_frames *out)
{
    const struct jvm_layout *layout = jvm->layout;
    uint64_t nmethod = site->code;
    if ((uint32_t)jvm_int(jvm, nmethod + layout->code.nmethod_id) != site->version)
        return false;
    /* A call of the interpreter passes through a stub at the end of the caller's own code. */
    if (site->kind == JVM_COMPILED_EDGE && site->place >= nmethod + jvm_int(jvm, nmethod + layout->nmethod_stubs))
        return true;
    uint64_t data = layout->code.has_offsets ? jvm_word(jvm, nmethod + layout->nmethod_immutable) : nmethod;
    uint64_t code = jvm_blob_code(jvm, nmethod);
    struct record records[2] = {0};
    if (site->kind == JVM_COMPILED)
        find_records(jvm, nmethod, data, (int64_t)(site->place - code), records);
    uint64_t next = code + records[1].offset;
    uint64_t method = jvm_word(jvm, nmethod + layout->nmethod_method);
    bool is_recorded = next - site->place <= JVM_CALL_LENGTH || layout->records_all_places;
    bool is_sure = is_recorded || jvm_code_polls(jvm_word(jvm, next));
    if (site->kind == JVM_COMPILED && !is_recorded && may_have_inlined(jvm, method))
        out->frames.imprecision = "compiled Java where the VM has not recorded which inlined method runs, so such a "
                                  "method's time may count as another's; a VM that is started with "
                                  "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints records it";
    struct scopes after, before;
    if (!read_scopes(jvm, nmethod, data, records[1].scope, &after) ||
        !read_scopes(jvm, nmethod, data, is_sure ? 0 : records[0].scope, &before))
        return false;
    size_t first = is_sure ? 0 : keep_common(jvm, &after, &before);
    if (first == after.count)
        return add_frame(jvm, method, -1, out);
    for (size_t index = first; index < after.count; index++) {
        if (!add_frame(jvm, after.items[index].method, after.items[index].index, out))
            return false;
        out->frames.items[out->frames.count - 1].is_inlined = index + 1 < after.count;
    }
    return true;
}

/* An entry is always a frame of one method, though nothing on the stack then leads to its code. */
static void add_of_continuation(struct jvm *jvm, const struct jvm_site *site, struct jvm_frames *out)
{
    struct managed_frame frame = {jvm_site_name(jvm, site), .is_library = true};
    if (site->kind == JVM_CONTINUATION_ENTRY)
        frame.file = "jdk/internal/vm/Continuation.java";
    managed_frames_add(&jvm->snapshot->arena, &out->frames, frame);
}

const struct jvm_frames *jvm_frames_at(struct jvm *jvm, const struct jvm_site *site)
{
    static const struct jvm_frames none;
    if ((site->kind >= JVM_STUB && site->kind < JVM_FROZEN_FRAMES) || site->kind == JVM_UNREADABLE)
        return site->kind == JVM_UNREADABLE ? NULL : &none;
    struct jvm_frames *frames = table_find(&jvm->sites, site, sizeof *site);
    if (frames)
        return frames;
    frames = ARENA_NEW(&jvm->snapshot->arena, struct jvm_frames);
    if (site->kind >= JVM_FROZEN_FRAMES)
        add_of_continuation(jvm, site, frames);
    else if (!(site->kind == JVM_INTERPRETED ? add_interpreted(jvm, site, frames) : add_compiled(jvm, site, frames)))
        return NULL;
    return *table_slot(&jvm->sites, &jvm->snapshot->arena, site, sizeof *site) = frames;
}

/* A blob can hold many stubs, of which the VM keeps a list. */
static uint64_t find_stub_name(struct jvm *jvm, uint64_t address)
{
    struct {
        uint64_t next, group, name, start, end;
    } stub = {jvm->layout->stubs ? jvm_word(jvm, jvm->layout->stubs) : 0};
    for (size_t count = 0; count < MOST_STUBS && jvm_spend(jvm, sizeof stub); count++) {
        if (!snapshot_read(jvm->snapshot, stub.next, &stub, sizeof stub))
            break;
        if (address >= stub.start && address < stub.end && stub.end - stub.start < jvm->layout->code.size)
            return stub.name;
    }
    return 0;
}

const char *jvm_site_name(struct jvm *jvm, const struct jvm_site *site)
{
    static const char *const names[] = {[JVM_UNREADABLE] = "[generated code]",
                                        [JVM_INTERPRETED] = "[interpreter]",
                                        [JVM_COMPILED] = "[compiled code]",
                                        [JVM_COMPILED_EDGE] = "[call or return]",
                                        [JVM_BETWEEN_METHODS] = "[call or return]",
                                        [JVM_CALL_FROM_VM] = "[call from the VM]",
                                        [JVM_FROZEN_FRAMES] = "[frames in the heap]",
                                        [JVM_CONTINUATION_ENTRY] = "jdk.internal.vm.Continuation.enterSpecial"};
    if (site->kind != JVM_STUB)
        return names[site->kind < COUNT_OF(names) ? site->kind : JVM_UNREADABLE];
    bool has_many = !jvm_int(jvm, site->code + jvm->layout->code.blob_frame_size);
    uint64_t address = (has_many ? find_stub_name(jvm, site->place) : 0) ?: site->version;
    const char *name = jvm_spend(jvm, FRAME_COST) ? snapshot_string(jvm->snapshot, address, LONGEST_STUB_NAME) : NULL;
    return name ? arena_format(&jvm->snapshot->arena, "[%s]", name) : "[stub]";
}
