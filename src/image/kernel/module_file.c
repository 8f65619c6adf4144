#include "image/kernel/module_file.h"

#include "arch/code_patterns.h"
#include "base/file.h"
#include "base/path.h"

#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/utsname.h>

enum { INDEX_LIMIT = 64 << 20 };

/* A hyphen in the file's name is an underscore in the module's. */
static bool is_file_of(const char *path, const char *name)
{
    const char *file = basename(path);
    for (; *name; name++, file++)
        if (*file != *name && (*file != '-' || *name != '_'))
            return false;
    return string_starts_with(file, ".ko");
}

const char *module_file_find(const char *folder, const char *name, struct arena *arena)
{
    const char *path = NULL;
    DIR *listing = opendir(folder ?: ".");
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (string_ends_with(entry->d_name, ".ko") && is_file_of(entry->d_name, name))
            path = arena_format(arena, "%s%s%s", folder ?: "", folder ? "/" : "", entry->d_name);
    if (listing)
        closedir(listing);
    return path;
}

static const char *find_installed(const char *name, struct arena *arena)
{
    struct utsname system;
    uname(&system);
    const char *folder = arena_format(arena, "/lib/modules/%s", system.release);
    SCOPED(text_free) struct text index = {0};
    error_free(file_read(arena_format(arena, "%s/modules.dep", folder), INDEX_LIMIT, &index));
    for (char *rest = index.bytes; rest;) {
        char *line = strsep(&rest, "\n");
        *strchrnul(line, ':') = '\0';
        if (is_file_of(line, name))
            return arena_format(arena, "%s/%s", folder, line);
    }
    return NULL;
}

static void read_functions(Elf *elf, Elf_Data *symbols, size_t names, struct arena *arena, struct module_file *module)
{
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(symbols, index, &symbol); index++) {
        const char *name = elf_strptr(elf, names, symbol.st_name);
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || !name)
            continue;
        const Elf_Data *code = elf_getdata(elf_getscn(elf, symbol.st_shndx), NULL);
        uint8_t start[KERNEL_HOOK_REACH] = {0};
        if (code && code->d_buf && symbol.st_value < code->d_size)
            memcpy(start, (const uint8_t *)code->d_buf + symbol.st_value,
                   smaller(sizeof start, code->d_size - symbol.st_value));
        VECTOR_PUSH(arena, &module->functions,
                    (struct module_function){arena_string(arena, name), kernel_code_has_hook(start)});
    }
}

static bool read_sections(Elf *elf, struct arena *arena, struct module_file *module)
{
    size_t names = 0;
    if (!elf || elf_getshdrstrndx(elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        Elf_Data *data = name ? elf_getdata(section, NULL) : NULL;
        if (data && header.sh_type == SHT_SYMTAB) {
            read_functions(elf, data, header.sh_link, arena, module);
        } else if (data && data->d_buf && string_equals(name, ".BTF")) {
            module->types = arena_copy(arena, data->d_buf, data->d_size);
            module->types_size = data->d_size;
        }
    }
    return true;
}

struct error *module_file_read(const char *name, struct arena *arena, const struct module_file **out)
{
    const char *nearby = module_file_find(NULL, name, arena);
    const char *path = nearby ?: find_installed(name, arena);
    *out = NULL;
    if (!path)
        return NULL;
    SCOPED(descriptor_close) int file = -1;
    TRY(path_open(path, nearby ? PATH_OURS : PATH_ANYONES, O_RDONLY | O_NONBLOCK, &file));
    elf_version(EV_CURRENT);
    Elf *elf = dwelf_elf_begin(file); /* which decompresses */
    struct module_file *module = ARENA_NEW(arena, struct module_file);
    bool is_sound = read_sections(elf, arena, module);
    elf_end(elf);
    if (!is_sound)
        return error_new("%s is not a kernel module", path);
    *out = module;
    return NULL;
}
