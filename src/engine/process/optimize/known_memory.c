#include "engine/process/optimize/known_memory.h"

#include "probe/abi.h"

#include <string.h>

static uint8_t code_of_size(unsigned size)
{
    return size == 8 ? BPF_DW : size == 4 ? BPF_W : size == 2 ? BPF_H : BPF_B;
}

static bool is_private(const struct folder *folder, struct term address)
{
    return term_is_of(address, STEP_FRAME) ||
           (term_is_of(address, STEP_SCRATCH) &&
            address.addend - folder->surroundings->memory < folder->surroundings->scratch_size);
}

static void forget(struct known_memory *known, size_t index)
{
    memmove(&known->words[index], &known->words[index + 1], (--known->count - index) * sizeof *known->words);
}

static void remember(struct known_memory *known, const struct folder *folder, struct known_word word)
{
    if (!is_private(folder, word.address))
        return;
    if (known->count == KNOWN_WORDS)
        forget(known, 0);
    known->words[known->count++] = word;
}

/* The first `size` bytes of the word. */
static const struct known_word *find(const struct known_memory *known, struct term address, unsigned size)
{
    for (const struct known_word *word = known->words; word < known->words + known->count; word++)
        if (term_equals(word->address, address) && word->size >= size)
            return word;
    return NULL;
}

struct term known_memory_load(struct known_memory *known, struct folder *folder, struct term address, unsigned size)
{
    if (term_is_of(address, STEP_SCRATCH) &&
        address.addend == folder->surroundings->memory + offsetof(struct rt_scratch, self))
        return fold_truncate(folder, (struct term){address.step}, size);
    const struct known_word *word = find(known, address, size);
    if (word)
        return fold_truncate(folder, word->value, size);
    struct step *load = fold_add(folder, STEP_LOAD, code_of_size(size), &address, 1);
    load->bounds.most = UINT64_MAX >> (64 - 8 * size);
    remember(known, folder, (struct known_word){address, {load}, size});
    return (struct term){load};
}

void known_memory_store(struct known_memory *known, struct folder *folder, struct term address, unsigned size,
                        struct term value)
{
    const struct known_word *word = find(known, address, size);
    if (word && term_equals(word->value, value))
        return;
    fold_add(folder, STEP_STORE, code_of_size(size), (const struct term[]){address, value}, 2);
    known_memory_overwrite(known, folder, address, size);
    remember(known, folder, (struct known_word){address, value, size});
}

static bool may_be_pointed_at(const struct known_word *word)
{
    return word->address.step->kind == STEP_SCRATCH || word->address.step->has_escaped;
}

static bool may_overlap(const struct folder *folder, const struct known_word *word, struct term address, uint64_t size)
{
    if (is_private(folder, address))
        return word->address.step == address.step &&
               (word->address.addend - address.addend < size || address.addend - word->address.addend < word->size);
    uint64_t offset = address.addend - folder->surroundings->memory;
    if (offset >= folder->surroundings->memory_size)
        return !fold_bounds(folder, address).is_outside_memory && may_be_pointed_at(word);
    if (!address.step || word->address.step->kind != STEP_SCRATCH)
        return false;
    int64_t above = address.step->bounds.above_scratch;
    return above < 0 || address.addend + above < word->address.addend + word->size;
}

void known_memory_overwrite(struct known_memory *known, const struct folder *folder, struct term address, uint64_t size)
{
    for (size_t index = known->count; index-- > 0;)
        if (may_overlap(folder, &known->words[index], address, size))
            forget(known, index);
}

void known_memory_overwrite_any(struct known_memory *known)
{
    for (size_t index = known->count; index-- > 0;)
        if (may_be_pointed_at(&known->words[index]))
            forget(known, index);
}

void known_memory_overwrite_frame(struct known_memory *known, const struct step *frame, uint64_t words)
{
    for (size_t index = known->count; index-- > 0;) {
        struct term address = known->words[index].address;
        if (address.step == frame && words >> (-address.addend - 1) / sizeof(uint64_t) % 64 & 1)
            forget(known, index);
    }
}

void known_memory_meet(struct known_memory *known, const struct known_memory *other)
{
    for (size_t index = known->count; index-- > 0;) {
        const struct known_word *mine = &known->words[index];
        const struct known_word *theirs = find(other, mine->address, mine->size);
        if (!theirs || !term_equals(theirs->value, mine->value))
            forget(known, index);
    }
}
