#include "image/elf/mini_debug.h"

#include "base/file.h"
#include "image/elf/elf_symbols.h"

#include <errno.h>
#include <lzma.h>
#include <sys/mman.h>

enum { LARGEST = 256 << 20 };
static const char section_name[] = ".gnu_debugdata";

struct unpacked {
    struct elf_pool pool;
    struct elf_image *image;
};

static struct error *unpack(const Elf_Data *data, int descriptor)
{
    SCOPED(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = data && data->d_buf ? lzma_stream_decoder(&stream, LARGEST, 0) : LZMA_DATA_ERROR;
    if (result == LZMA_OK) {
        stream.next_in = data->d_buf;
        stream.avail_in = data->d_size;
    }
    uint8_t block[1 << 15];
    while (result == LZMA_OK && stream.total_out < LARGEST) {
        stream.next_out = block;
        stream.avail_out = sizeof block;
        result = lzma_code(&stream, LZMA_FINISH);
        TRY(file_write(descriptor, section_name, block, sizeof block - stream.avail_out));
    }
    return result == LZMA_STREAM_END ? NULL : error_new("its %s is damaged", section_name);
}

static void *make_room(__attribute__((unused)) struct elf_image *image, struct arena *arena)
{
    return ARENA_NEW(arena, struct unpacked);
}

static void release(void *table)
{
    elf_image_close(((struct unpacked *)table)->image);
}

struct error *mini_debug_add_symbols(struct elf_image *image)
{
    static const struct elf_table kind = {make_room, release};
    GElf_Shdr header;
    Elf_Scn *section = elf_image_named_section(image, section_name, &header);
    if (!section)
        return NULL;
    SCOPED(descriptor_close) int copy = memfd_create(section_name, MFD_CLOEXEC);
    if (copy < 0)
        return error_system(errno, "cannot unpack its %s", section_name);
    TRY(unpack(elf_section_data(section), copy));

    struct unpacked *unpacked = elf_image_table(image, &kind);
    struct error *error = elf_image_open(&unpacked->pool, copy, section_name, &unpacked->image);
    copy = -1;
    if (!error)
        elf_symbols_add(image, unpacked->image);
    return error;
}
