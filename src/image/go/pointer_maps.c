/* As getStackMap() in Go's runtime reads them. A function has a list of maps for its locals and one for its arguments,
 * with a bit for each word. The locals end below the saved frame pointer. */
#include "image/go/pointer_maps.h"

#include "image/go/go_records.h"
#include "machine/stack_frame.h"

enum { MOST_WORDS = 1 << 17, MOST_OBJECTS = 1 << 12 };

struct reading {
    const struct go_table *table;
    struct arena *arena;
    struct go_slots *slots;
};

static bool read_data(const struct reading *reading, uint64_t offset, void *out, size_t size)
{
    return elf_image_read(reading->table->image, reading->table->module.function_data + offset, out, size) == size;
}

static bool add_map(const struct reading *reading, uint32_t maps, uint32_t number, bool is_of_locals)
{
    struct {
        uint32_t count, words;
    } head;
    if (maps == UINT32_MAX || !read_data(reading, maps, &head, sizeof head))
        return false;
    if (!head.words)
        return true;
    uint8_t bits[MOST_WORDS / 8];
    uint64_t size = align_up(head.words, 8) / 8;
    if (number >= head.count || size > sizeof bits ||
        !read_data(reading, maps + sizeof head + number * size, bits, size))
        return false;
    int64_t start = is_of_locals ? -FRAME_POINTER_TO_CFA - (int64_t)head.words * WORD_BYTES : 0;
    for (int64_t word = 0; word < head.words; word++)
        if (bits[word / 8] >> word % 8 & 1)
            VECTOR_PUSH(reading->arena, reading->slots, start + word * WORD_BYTES);
    return true;
}

static bool add_objects(const struct reading *reading, uint32_t list)
{
    uint64_t count = 0;
    if (list != UINT32_MAX && (!read_data(reading, list, &count, sizeof count) || count > MOST_OBJECTS))
        return false;
    int64_t words_left = MOST_WORDS;
    for (uint64_t index = 0; index < count; index++) {
        struct {
            int32_t offset, size, pointer_bytes, map;
        } object;
        if (!read_data(reading, list + sizeof count + index * sizeof object, &object, sizeof object))
            return false;
        int64_t start = (int64_t)object.offset - (object.offset < 0 ? FRAME_POINTER_TO_CFA : 0);
        for (int64_t offset = 0; offset < object.size; offset += WORD_BYTES) {
            if (!words_left--)
                return false;
            VECTOR_PUSH(reading->arena, reading->slots, start + offset);
        }
    }
    return true;
}

bool go_pointer_slots(const struct go_function *function, uint64_t site, uint64_t frame_size, struct arena *arena,
                      struct go_slots *out)
{
    if (function->is_foreign || function->argument_bytes < 0 || !function->table->module.function_data)
        return false;
    struct reading reading = {function->table, arena, out};
    struct go_record record = go_record_of(function);
    struct go_values numbers = go_values_start(function, record.map_numbers);
    int32_t found = go_values_seek(&numbers, site);
    uint32_t number = found < 0 ? 0 : found;
    size_t before = out->count;
    if ((frame_size > FRAME_POINTER_TO_CFA && !add_map(&reading, record.local_maps, number, true)) ||
        (function->argument_bytes && !add_map(&reading, record.argument_maps, number, false)))
        return false;
    out->live_count += out->count - before;
    return add_objects(&reading, record.stack_objects);
}
