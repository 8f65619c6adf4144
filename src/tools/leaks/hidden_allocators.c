#include "tools/leaks/hidden_allocators.h"

#include "base/text.h"
#include "image/code/allocator_functions.h"
#include "tools/leaks/inlined_allocator.h"

#include <string.h>

enum { LARGEST_SEARCHED = 64 << 20 };

/* Stripping takes an allocator's names, but not its messages. */
static const struct {
    const char *name, *message;
} well_known[] = {
    {"jemalloc", "<jemalloc>: Error"},
    {"tcmalloc", "src/central_freelist.cc"},
    {"mimalloc", "mimalloc: warning: "},
};

static const char *find_nameless(struct elf_image *image)
{
    GElf_Shdr header;
    if (!elf_symbols_of(image)->is_stripped || allocator_functions_of(image)->allocates ||
        !elf_image_named_section(image, ".rodata", &header))
        return NULL;
    size_t size = smaller(header.sh_size, LARGEST_SEARCHED);
    SCOPED(memory_release) char *bytes = memory_allocate(size + 1, 1);
    size = elf_image_read(image, header.sh_addr, bytes, size);
    for (size_t index = 0; index < COUNT_OF(well_known); index++)
        if (memmem(bytes, size, well_known[index].message, strlen(well_known[index].message)))
            return well_known[index].name;
    return NULL;
}

static const char *find_signs(const struct module *module, struct arena *arena)
{
    struct elf_image *image = module->image;
    GElf_Shdr header;
    if (elf_image_named_section(image, ".go.buildinfo", &header))
        return "has Go's heap, whose blocks are not followed";
    const char *nameless = find_nameless(image);
    if (nameless)
        return arena_format(arena, "has %s in it without names, so only its mappings are seen; keep its symbols",
                            nameless);
    const char *inlined = module->is_program ? inlined_allocator_in(module) : NULL;
    if (inlined)
        return arena_format(arena, "has inlined copies of %s, whose blocks are not seen; keep it from being inlined",
                            inlined);
    return "";
}

struct signs {
    const char *words; /* NULL until they have been looked for */
    struct arena *arena;
};

static void *begin(__attribute__((unused)) struct elf_image *image, struct arena *arena)
{
    return arena_copy(arena, &(struct signs){NULL, arena}, sizeof(struct signs));
}

const char *hidden_allocator_in(const struct module *module)
{
    static const struct elf_table kind = {begin};
    struct signs *signs = elf_image_table(module->image, &kind);
    signs->words = signs->words ?: find_signs(module, signs->arena);
    return *signs->words ? signs->words : NULL;
}
