#include "managed/dotnet/assemblies.h"

#include "base/file.h"
#include "base/target_fs.h"
#include "probe/dotnet_search.h"

#include <limits.h>
#include <zlib.h>

enum { MOST_PDB_BYTES = 256 << 20, MOST_SECTIONS = 16, MOST_DEBUG_ENTRIES = 16 };
enum { PE_SECTION_COUNT = 6, PE_OPTIONAL_SIZE = 20, PE_OPTIONAL = 24, PE_64_BIT = 0x20b, PE_32_BIT_DIRECTORIES = 0x78 };
enum { PE_DEBUG_DIRECTORY = 6, PE_RUNTIME_DIRECTORY = 14, RUNTIME_HEADER_METADATA = 8 };
enum { DEBUG_CODEVIEW = 2, DEBUG_EMBEDDED_PDB = 17, PORTABLE_CODEVIEW = 0x504d, CODEVIEW_GUID = 4, CODEVIEW_PATH = 24 };

struct section {
    char name[8];
    uint32_t size, address, file_size, file_offset, unused[4];
};

struct debug_entry {
    uint32_t flags, stamp;
    uint16_t major, minor;
    uint32_t kind, size, address, file_offset;
};

/* An assembly that has no ReadyToRun code is mapped as it lies in its file. */
struct image {
    struct snapshot *snapshot;
    uint64_t base, directories;
    bool is_flat;
    size_t section_count;
    struct section sections[MOST_SECTIONS];
};

struct assembly *assembly_now_at(struct dotnet *dotnet, uint64_t module)
{
    struct assembly *assembly = table_find(&dotnet->assemblies, &module, sizeof module);
    struct dac_module data;
    DAC_ASK(dotnet->dac, DAC_MODULE, {module}, DAC_OUT(&data));
    if (assembly && assembly->module.metadata == data.metadata && assembly->module.metadata_size == data.metadata_size)
        return assembly;
    assembly = ARENA_NEW(dotnet->arena, struct assembly);
    *table_slot(&dotnet->assemblies, dotnet->arena, &module, sizeof module) = assembly;
    assembly->module = data;
    dac_discard(dotnet->dac, data.metadata, data.metadata_size);
    assembly->path = dotnet_ask_name(dotnet, DAC_FILE_NAME, data.file, dotnet->arena);
    const char *name = assembly->path ? basename(assembly->path) : "";
    assembly->is_library =
        data.is_emitted || string_starts_with(name, "System.") || string_starts_with(name, "Microsoft.");
    metadata_read(snapshot_reader(dotnet->snapshot), data.metadata, &assembly->metadata);
    return assembly;
}

struct assembly *assembly_at(struct dotnet *dotnet, uint64_t module)
{
    return table_find(&dotnet->assemblies, &module, sizeof module) ?: assembly_now_at(dotnet, module);
}

static uint64_t locate(const struct image *image, uint32_t address)
{
    for (const struct section *each = image->sections; each < image->sections + image->section_count; each++)
        if (image->is_flat && address - each->address < each->file_size)
            return image->base + each->file_offset + (address - each->address);
    return image->base + address;
}

static uint64_t directory_of(const struct image *image, size_t index)
{
    return snapshot_integer(image->snapshot, image->directories + index * sizeof(uint64_t), sizeof(uint64_t));
}

static struct image open_image(struct snapshot *snapshot, const struct dac_module *module)
{
    struct image image = {snapshot, module->base, .is_flat = true};
    uint64_t header = image.base + snapshot_integer(snapshot, image.base + PE_HEADER_POINTER, 4);
    bool is_wide = snapshot_integer(snapshot, header + PE_OPTIONAL, 2) == PE_64_BIT;
    image.directories = header + (is_wide ? PE_DIRECTORIES : PE_32_BIT_DIRECTORIES);
    image.section_count = smaller(snapshot_integer(snapshot, header + PE_SECTION_COUNT, 2), MOST_SECTIONS);
    snapshot_read(snapshot, header + PE_OPTIONAL + snapshot_integer(snapshot, header + PE_OPTIONAL_SIZE, 2),
                  image.sections, image.section_count * sizeof *image.sections);
    uint64_t runtime_header = locate(&image, directory_of(&image, PE_RUNTIME_DIRECTORY));
    image.is_flat =
        locate(&image, snapshot_integer(snapshot, runtime_header + RUNTIME_HEADER_METADATA, 4)) == module->metadata;
    return image;
}

/* It has a signature and the PDB's size before its deflated bytes. */
static void read_embedded(const struct image *image, const struct debug_entry *entry, size_t limit, struct text *out)
{
    uint64_t address = locate(image, entry->address);
    uint32_t header[2];
    if (entry->size <= sizeof header || entry->size > limit ||
        !snapshot_read(image->snapshot, address, header, sizeof header))
        return;
    SCOPED(memory_release) uint8_t *packed = memory_allocate(entry->size, 1);
    z_stream stream = {.next_in = packed, .avail_in = entry->size - sizeof header};
    if (header[1] > limit || !snapshot_read(image->snapshot, address + sizeof header, packed, stream.avail_in) ||
        inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return;
    uint8_t part[PAGE_BYTES];
    for (int status = Z_OK; status == Z_OK && out->length < header[1];) {
        stream.next_out = part;
        stream.avail_out = sizeof part;
        status = inflate(&stream, Z_NO_FLUSH);
        text_append(out, part, sizeof part - stream.avail_out);
    }
    inflateEnd(&stream);
}

/* The assembly has the path at which it was built, perhaps on Windows. */
static void read_beside(struct dotnet *dotnet, const char *assembly, const char *built, size_t limit, struct text *out)
{
    const struct target_fs *target_fs = space_target_fs(dotnet->snapshot->space);
    const char *name = basename(strrchr(built, '\\') ? strrchr(built, '\\') + 1 : built);
    SCOPED(text_free) struct text path = {0};
    text_format(&path, "%.*s%s", (int)(basename(assembly) - assembly), assembly, name);
    SCOPED(descriptor_close) int file = target_fs_open(target_fs, SIDE_TARGET, path.bytes, 0);
    if (file < 0 && target_fs->root_kind == ROOT_SYSROOT)
        file = target_fs_open(target_fs, SIDE_TARGET, name, 0);
    struct error *error = file < 0 ? NULL : file_read_descriptor(file, name, limit, out);
    if (error)
        text_free(out);
    error_free(error);
}

static struct portable_pdb *load_pdb(struct dotnet *dotnet, const struct assembly *assembly)
{
    struct snapshot *snapshot = dotnet->snapshot;
    struct image image = open_image(snapshot, &assembly->module);
    uint64_t directory = directory_of(&image, PE_DEBUG_DIRECTORY);
    size_t limit = MOST_PDB_BYTES - smaller(dotnet->pdb_bytes, MOST_PDB_BYTES);
    SCOPED(text_free) struct text bytes = {0};
    uint8_t id[PDB_ID_BYTES] = {0};
    const char *built = NULL;
    struct debug_entry entry;
    for (size_t index = 0; index < smaller((directory >> 32) / sizeof entry, MOST_DEBUG_ENTRIES); index++) {
        if (!snapshot_read(snapshot, locate(&image, directory) + index * sizeof entry, &entry, sizeof entry))
            break;
        if (entry.kind == DEBUG_CODEVIEW && entry.minor == PORTABLE_CODEVIEW) {
            snapshot_read(snapshot, locate(&image, entry.address) + CODEVIEW_GUID, id, sizeof id);
            memcpy(id + sizeof id - sizeof entry.stamp, &entry.stamp, sizeof entry.stamp);
            built = snapshot_string(snapshot, locate(&image, entry.address) + CODEVIEW_PATH, PATH_MAX);
        } else if (entry.kind == DEBUG_EMBEDDED_PDB && !bytes.length) {
            read_embedded(&image, &entry, limit, &bytes);
        }
    }
    if (!bytes.length && built && assembly->path)
        read_beside(dotnet, assembly->path, built, limit, &bytes);
    if (!bytes.length)
        return NULL;
    dotnet->pdb_bytes += bytes.length;
    return portable_pdb_open(cursor_over(arena_copy(dotnet->arena, bytes.bytes, bytes.length), bytes.length), id,
                             dotnet->arena);
}

struct portable_pdb *assembly_pdb(struct dotnet *dotnet, struct assembly *assembly)
{
    if (!assembly->has_sought_pdb && assembly->module.base)
        assembly->pdb = load_pdb(dotnet, assembly);
    assembly->has_sought_pdb = true;
    return assembly->pdb;
}
