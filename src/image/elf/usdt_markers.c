#include "image/elf/usdt_markers.h"

#include "base/cursor.h"

enum { NOTE_STAPSDT = 3 };
static const char note_owner[] = "stapsdt";

/* Each note records where .stapsdt.base was at link time. A tool that has moved the code since moved that too. */
static void read_note(struct cursor note, uint64_t base, struct arena *arena, struct markers *out)
{
    struct marker marker = {.address = cursor_integer(&note, 8)};
    uint64_t linked_base = cursor_integer(&note, 8);
    marker.semaphore = cursor_integer(&note, 8);
    marker.provider = cursor_string(&note);
    marker.name = cursor_string(&note);
    marker.operands = cursor_string(&note);
    /* The linker zeroes the address of a marker in code that it has discarded. */
    if (note.failed || !marker.address)
        return;
    uint64_t shift = base && linked_base ? base - linked_base : 0;
    marker.address += shift;
    marker.semaphore += marker.semaphore ? shift : 0;
    VECTOR_PUSH(arena, out, marker);
}

static void *read_markers(struct elf_image *image, struct arena *arena)
{
    struct markers *markers = ARENA_NEW(arena, struct markers);
    GElf_Shdr header;
    uint64_t base = elf_image_named_section(image, ".stapsdt.base", &header) ? header.sh_addr : 0;
    for (Elf_Scn *section = NULL; (section = elf_image_next_section(image, section, SHT_NOTE, &header));) {
        Elf_Data *data = elf_section_data(section);
        GElf_Nhdr note;
        size_t owner = 0;
        size_t body = 0;
        for (size_t offset = 0; data && (offset = gelf_getnote(data, offset, &note, &owner, &body));) {
            const char *bytes = data->d_buf;
            if (note.n_type == NOTE_STAPSDT && note.n_namesz == sizeof note_owner &&
                memcmp(bytes + owner, note_owner, sizeof note_owner) == 0)
                read_note(cursor_over(bytes + body, note.n_descsz), base, arena, markers);
        }
    }
    return markers;
}

const struct markers *markers_of(struct elf_image *image)
{
    static const struct elf_table kind = {read_markers};
    return elf_image_table(image, &kind);
}
