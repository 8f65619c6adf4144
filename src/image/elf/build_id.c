#include "image/elf/build_id.h"

#include "base/text.h"

#include <elfutils/libdwelf.h>

const char *build_id_format(struct arena *arena, const void *bytes, size_t length)
{
    SCOPED(text_free) struct text text = {0};
    for (size_t index = 0; index < length; index++)
        text_format(&text, "%02x", ((const uint8_t *)bytes)[index]);
    return arena_string(arena, text_string(&text));
}

static void *read_build_id(struct elf_image *image, struct arena *arena)
{
    const void *bytes = NULL;
    ssize_t length = dwelf_elf_gnu_build_id(elf_image_handle(image), &bytes);
    return (void *)build_id_format(arena, bytes, length > 0 ? length : 0);
}

const char *build_id_of(struct elf_image *image)
{
    static const struct elf_table kind = {read_build_id};
    const char *id = elf_image_table(image, &kind);
    return *id ? id : NULL;
}
