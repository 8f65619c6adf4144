#include "tools/guard/preload/symbols.h"

#include "tools/guard/preload/library.h"
#include "tools/guard/preload/next_function.h"
#include "tools/guard/preload/syscall_gate.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>

struct library {
    const char *path;
    uint64_t bias;
    Elf64_Sym *symbols;
    const char *names;
    const uint32_t *hashes;
    const Elf64_Phdr *first_segment; /* which holds those tables */
};

/* glibc's loader adds the module's address to the entries that are addresses, if it can write them. musl's does not. */
static const void *table_of(const struct dl_phdr_info *module, int64_t tag)
{
    for (const Elf64_Phdr *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++)
        for (const Elf64_Dyn *entry = (const Elf64_Dyn *)(module->dlpi_addr + segment->p_vaddr);
             segment->p_type == PT_DYNAMIC && entry->d_tag; entry++)
            if (entry->d_tag == tag)
                return (const void *)(entry->d_un.d_ptr +
                                      (entry->d_un.d_ptr >= module->dlpi_addr ? 0 : module->dlpi_addr));
    return NULL;
}

static int match_library(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct library *library = context;
    if (!strstr(module->dlpi_name, library->path) || !table_of(module, DT_GNU_HASH))
        return 0;
    *library = (struct library){library->path,
                                module->dlpi_addr,
                                (Elf64_Sym *)table_of(module, DT_SYMTAB),
                                table_of(module, DT_STRTAB),
                                table_of(module, DT_GNU_HASH),
                                module->dlpi_phdr};
    while (library->first_segment->p_type != PT_LOAD)
        library->first_segment++;
    return 1;
}

/* The next symbol of that name after `previous`, which may be NULL. A name may have several versions. */
static Elf64_Sym *next_symbol(const struct library *library, const char *name, const Elf64_Sym *previous)
{
    const uint32_t *header = library->hashes;
    const uint32_t *buckets = header + 4 + 2 * (size_t)header[2];
    const uint32_t *chains = buckets + header[0] - header[1];
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    for (uint32_t index = buckets[hash % header[0]]; index; index = chains[index] & 1 ? 0 : index + 1) {
        Elf64_Sym *symbol = &library->symbols[index];
        if ((!previous || symbol > previous) && symbol->st_shndx && strcmp(library->names + symbol->st_name, name) == 0)
            return symbol;
    }
    return NULL;
}

void *symbols_find(const char *path, const char *name)
{
    struct library library = {path};
    const Elf64_Sym *symbol = dl_iterate_phdr(match_library, &library) ? next_symbol(&library, name, NULL) : NULL;
    return symbol ? (void *)(library.bias + symbol->st_value) : NULL;
}

static bool protect_tables(const struct library *library, int protection)
{
    const Elf64_Phdr *segment = library->first_segment;
    return segment->p_flags == PF_R && (uint64_t)library->symbols - library->bias < segment->p_memsz &&
           gate_call(NEED_REDIRECT, SYS_mprotect, library->bias, segment->p_memsz, protection, 0) == 0;
}

/* A symbol is left alone if another library stands between this one and libc, since that one may yet look it up. */
void symbols_redirect_libc(void)
{
    struct library libc = {libc_is_musl() ? "/ld-musl-" : "/libc.so.6"};
    if (!dl_iterate_phdr(match_library, &libc) || !protect_tables(&libc, PROT_READ | PROT_WRITE))
        return;
    for (const struct next_function *next = __start_next_functions; next < __stop_next_functions; next++) {
        uint64_t ours = (uint64_t)symbols_find(GUARD_LIBRARY_NAME, next->name);
        for (Elf64_Sym *symbol = NULL; ours && (symbol = next_symbol(&libc, next->name, symbol));)
            if (libc.bias + symbol->st_value == (uint64_t)next->address)
                symbol->st_value = ours - libc.bias;
    }
    protect_tables(&libc, PROT_READ);
}
