#include "tools/leaks/hidden_allocators.h"

#include "base/text.h"
#include "image/code/allocator_functions.h"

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

static void *read_signs(struct elf_image *image, struct arena *arena)
{
    GElf_Shdr header;
    if (elf_image_named_section(image, ".go.buildinfo", &header))
        return arena_string(arena, "has Go's heap, whose blocks are not followed");
    const char *nameless = find_nameless(image);
    if (nameless)
        return arena_format(arena, "has %s in it without names, so only its mappings are seen; keep its symbols",
                            nameless);
    return arena_string(arena, "");
}

const char *hidden_allocator_in(const struct module *module)
{
    static const struct elf_table kind = {read_signs};
    const char *words = elf_image_table(module->image, &kind);
    return *words ? words : NULL;
}
