#include "managed/go/pointer_bits.h"

#include "machine/stack_frame.h"

#define ARENA_BYTES (UINT64_C(64) << 20)
#define ARENA_WORDS (ARENA_BYTES / WORD_BYTES)
#define FIRST_ARENA UINT64_C(0xc000000000)
/* The table of arenas starts with those of the negative addresses. */
#define ARENA_ORIGIN (UINT64_C(1) << 47)

enum { SCAN_BIT = 4, INLINE_MARKS_BYTES = 128 };

static uint64_t entry_for(uint64_t arenas, uint64_t address)
{
    return arenas + (address + ARENA_ORIGIN) / ARENA_BYTES * WORD_BYTES;
}

static bool is_table_of_arenas(const struct go_runtime *runtime, uint64_t address)
{
    uint64_t arenas = go_runtime_word(runtime, address);
    return arenas && go_runtime_word(runtime, entry_for(arenas, FIRST_ARENA)) &&
           !go_runtime_word(runtime, entry_for(arenas, FIRST_ARENA - 1));
}

struct go_pointer_bits go_pointer_bits_find(const struct go_runtime *runtime)
{
    if (go_heap_layout_of(runtime->module->image)->span.large_type != GO_FIELD_ABSENT)
        return (struct go_pointer_bits){GO_BITS_IN_SPAN};
    uint64_t variable = go_runtime_variable(runtime, "runtime.findObject", is_table_of_arenas);
    if (!variable)
        return (struct go_pointer_bits){GO_BITS_UNKNOWN};
    return (struct go_pointer_bits){go_version(runtime->module->image) < 20 ? GO_BITS_TWO_IN_ARENA
                                                                            : GO_BITS_ONE_IN_ARENA,
                                    go_runtime_word(runtime, variable)};
}

static bool bit_at(struct page_cache *memory, uint64_t bits, uint64_t number)
{
    return page_cache_integer(memory, bits + number / 8, 1) >> number % 8 & 1;
}

/* The bits end the span, unless the marks of the Green Tea collector do. Those end in the span's class, where the last
 * bits, which are of no object, would be 0. */
static enum go_word word_in_span(struct page_cache *memory, const struct go_span *span, uint64_t place)
{
    if (span->object_size == WORD_BYTES || span->object_size > GO_LARGEST_WITHOUT_HEADER)
        return GO_WORD_POINTER;
    uint64_t size = align_up(span->end - span->start, GO_SPAN_PAGE);
    uint64_t end = span->start + size;
    end -= page_cache_integer(memory, end - 1, 1) ? INLINE_MARKS_BYTES : 0;
    return bit_at(memory, end - size / WORD_BYTES / 8, (place - span->start) / WORD_BYTES) ? GO_WORD_POINTER
                                                                                           : GO_WORD_OTHER;
}

/* An arena's record starts with its bits. With one for each word, there follows one for each 64 of those, which says
 * that the object of the last has no more pointers. Then comes the span of each page, which shows the layout right. */
static enum go_word word_in_arena(const struct go_pointer_bits *bits, struct page_cache *memory,
                                  const struct go_span *span, uint64_t place)
{
    bool has_two = bits->kind == GO_BITS_TWO_IN_ARENA;
    uint64_t arena = page_cache_word(memory, entry_for(bits->arenas, place));
    uint64_t word = place % ARENA_BYTES / WORD_BYTES;
    uint64_t spans = arena + (has_two ? ARENA_WORDS / 4 : ARENA_WORDS / 8 + ARENA_WORDS / 64 / 8);
    if (!arena || page_cache_word(memory, spans + place % ARENA_BYTES / GO_SPAN_PAGE * WORD_BYTES) != span->record)
        return GO_WORD_POINTER;
    if (has_two) {
        uint64_t pair = page_cache_integer(memory, arena + word / 4, 1) >> word % 4;
        return !(pair >> SCAN_BIT & 1) ? GO_WORD_PAST_POINTERS : pair & 1 ? GO_WORD_POINTER : GO_WORD_OTHER;
    }
    if (word % 64 == 0 && place != go_span_object_at(span, place) &&
        bit_at(memory, page_cache_word(memory, entry_for(bits->arenas, place - 1)) + ARENA_WORDS / 8,
               (place - 1) % ARENA_BYTES / WORD_BYTES / 64))
        return GO_WORD_PAST_POINTERS;
    return bit_at(memory, arena, word) ? GO_WORD_POINTER : GO_WORD_OTHER;
}

enum go_word go_pointer_bits_at(const struct go_pointer_bits *bits, struct page_cache *memory,
                                const struct go_span *span, uint64_t place)
{
    if (bits->kind == GO_BITS_UNKNOWN)
        return GO_WORD_POINTER;
    return bits->kind == GO_BITS_IN_SPAN ? word_in_span(memory, span, place) : word_in_arena(bits, memory, span, place);
}
