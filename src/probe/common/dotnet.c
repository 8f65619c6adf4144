/* A frame of .NET's generated code, by probe/dotnet_code.h. The search takes dozens of reads, so what it finds for code
 * that is never unloaded is remembered, in one word. */
#include "probe/dotnet_code.h"
#include "probe/jit_walk.h"
#include "probe/parts.h"

_Static_assert(sizeof(struct dotnet_search) <= sizeof(u64) * RT_JIT_STATE_WORDS, "the search must fit its room");

/* From its lowest bit, the word has is_from_fp; is_handler; the words from the saved frame pointer up to the CFA, or 0;
 * the words from the register up to the CFA; and the high bits of a hash of the place. */
enum { DEPTH_SHIFT = 2, DEPTH_BITS = 8, SIZE_SHIFT = DEPTH_SHIFT + DEPTH_BITS, SIZE_BITS = 16 };
enum { TAG_SHIFT = SIZE_SHIFT + SIZE_BITS };

RT_INLINE dotnet_search_t *search_of(const struct rt_walker *walker)
{
    return (dotnet_search_t *)walker->jit_state;
}

DOTNET_INLINE u64 dotnet_read(dotnet_search_t *search, u64 address, u64 size)
{
    const struct rt_walker *walker = (const void *)((const u8 *)search - offsetof(struct rt_walker, jit_state));
    u64 word = walker->scratch + offsetof(struct rt_scratch, word);
    u64 mask = -(rt_read_user(word, address, size) & 1);
    RT_PIN(mask);
    search->has_failed |= mask + 1;
    return *(u64 *)rt_at(word) & mask & UINT64_MAX >> (64 - 8 * size);
}

RT_INLINE bool is_interrupted(const struct rt_walker *walker)
{
    return walker->walk.context != WALK_NOWHERE || walker->walk.is_preempted;
}

RT_INLINE u64 hash_place(const struct rt_walker *walker)
{
    return mix(mix(jit_of(walker)->salt, walker->walk.pc), search_of(walker)->site);
}

RT_INLINE u64 *remembered_step(u64 hash)
{
    return rt_aligned(RT_CONSTANT(stacks) + offsetof(struct rt_stacks, jit_steps) +
                      sizeof(u64) * (hash % RT_JIT_STEPS));
}

u64 rt_dotnet_find_code(u64 scratch)
{
    struct rt_walker *walker = rt_walker(scratch);
    dotnet_search_t *search = search_of(walker);
    search->site = walk_address(&walker->walk);
    u64 hash = hash_place(walker);
    u64 step = RT_READ(*remembered_step(hash));
    if ((step ^ hash) >> TAG_SHIFT) {
        dotnet_find_code(search, ((const struct dotnet_layout *)jit_of(walker)->layout)->code_map);
        return true;
    }
    u64 depth = WORD_BYTES * ((step >> DEPTH_SHIFT) % (1 << DEPTH_BITS));
    search->rule.is_from_fp = step & 1;
    search->is_handler = step >> 1 & 1;
    search->rule.cfa_offset = WORD_BYTES * ((step >> SIZE_SHIFT) % (1 << SIZE_BITS));
    search->rule.fp_offset = depth ? search->rule.cfa_offset - depth + 1 : 0;
    search->kind = DOTNET_JITTED;
    search->has_failed = search->may_be_unloaded = false;
    return false;
}

u64 rt_dotnet_find_function(u64 scratch)
{
    dotnet_search_t *search = search_of(rt_walker(scratch));
    dotnet_find_method(search);
    dotnet_find_function(search);
    return 0;
}

u64 rt_dotnet_find_rule(u64 scratch)
{
    struct rt_walker *walker = rt_walker(scratch);
    dotnet_search_t *search = search_of(walker);
    if (search->has_failed)
        return 0;
    if (search->kind < DOTNET_JITTED) {
        if (is_interrupted(walker))
            dotnet_find_rule_of_stub(search);
        return 0;
    }
    dotnet_find_rule(search, is_interrupted(walker));
    u64 size = search->rule.cfa_offset / WORD_BYTES;
    u64 depth = search->rule.fp_offset ? (search->rule.cfa_offset - search->rule.fp_offset + 1) / WORD_BYTES : 0;
    if (search->has_failed | search->may_be_unloaded | size >> SIZE_BITS | depth >> DEPTH_BITS)
        return 0;
    u64 hash = hash_place(walker);
    RT_READ(*remembered_step(hash)) = hash >> TAG_SHIFT << TAG_SHIFT | size << SIZE_SHIFT | depth << DEPTH_SHIFT |
                                      search->is_handler << 1 | search->rule.is_from_fp;
    return 0;
}

RT_INLINE u64 ascend(struct walk *walk, dotnet_search_t *search)
{
    u64 base = search->rule.is_from_fp ? walk_register(walk, DWARF_FP) : walk->sp;
    if (search->rule.fp_offset)
        walk->saved[RT_SAVED_FP] = base + search->rule.fp_offset - 1;
    if (search->rule.cfa_offset != ENTRY_SP_TO_CFA)
        walk->saved[RT_SAVED_SECOND_FP] = walk->goroutine = WALK_NOWHERE;
    walk->is_frameless = walk->is_in_chain = walk->is_preempted = false;
    u64 cfa = base + search->rule.cfa_offset;
    if (!walk_ascend(walk, walk_read(walk, cfa - RETURN_ADDRESS_TO_CFA), cfa))
        return RT_JIT_NAMED | RT_JIT_ENDED;
    return RT_JIT_NAMED | RT_JIT_STEPPED | search->is_handler * RT_DOTNET_IN_HANDLER;
}

/* True also if the tables cannot be read. A file that the tracer has yet to look at may be a native library. */
RT_INLINE bool find_stub(const struct rt_walker *walker)
{
    dotnet_search_t *search = search_of(walker);
    const struct rt_code *code = rt_aligned(walker->current);
    if (search->kind == DOTNET_NO_CODE && code->table != RT_NO_MAPPING && !code->is_shared)
        return false;
    return search->has_failed || (is_interrupted(walker) && dotnet_stub_has_caller(search, walker->walk.sp));
}

u64 rt_dotnet_step(u64 scratch, u64 follows_handler)
{
    struct rt_walker *walker = rt_walker(scratch);
    dotnet_search_t *search = search_of(walker);
    if (follows_handler) {
        if (search->kind != DOTNET_JITTED || search->has_failed)
            return RT_JIT_NAMED | RT_JIT_STEPPED;
    } else if (search->kind >= DOTNET_JITTED) {
        walker->jit_frame.words[DOTNET_WORD_SITE] = search->site;
        walker->jit_frame.words[DOTNET_WORD_METHOD] = search->may_be_unloaded ? search->method : 0;
    } else if (!find_stub(walker)) {
        return 0;
    }
    if (!search->has_failed)
        return ascend(&walker->walk, search);
    rt_want_jit(scratch);
    walker->jit_frame.words[DOTNET_WORD_SITE] = search->site;
    walk_await_table(&walker->walk);
    return RT_JIT_NAMED | RT_JIT_ENDED;
}

/* The frame that the runtime makes up for a fault has no rule that a probe can follow. */
u64 rt_dotnet_step_to_fault(u64 scratch)
{
    struct walk *walk = &rt_walker(scratch)->walk;
    if (walk->context != WALK_NOWHERE || walk_register(walk, DWARF_FP) != walk->sp)
        return 0;
    u64 sp = walk_register(walk, DOTNET_FAULT_SP);
    if (!dotnet_is_frame_of_fault(sp - walk->sp))
        return 0;
    walk->saved[RT_SAVED_FP] = walk->sp;
    walk->saved[RT_SAVED_SECOND_FP] = walk->goroutine = WALK_NOWHERE;
    walk_move(walk, walk_read(walk, walk->sp + WORD_BYTES), sp);
    walk->is_preempted = true;
    return RT_JIT_STEPPED;
}
