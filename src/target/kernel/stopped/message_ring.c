/* printk keeps three rings. A descriptor says where a message's text is, and has a twin that holds all else about it.
 * Positions in the ring of text only grow, so that their high bits count its turns. */
#include "target/kernel/stopped/message_ring.h"

#include <string.h>

/* The top two bits of a descriptor's first word are its state, and the rest its id. */
enum { STATE_SHIFT = 62, STATE_COMMITTED = 1, STATE_FINALIZED = 2 };
enum { MOST_SIZE_BITS = 31, HAS_NO_TEXT = 1 };
#define ID_MASK ((UINT64_C(1) << STATE_SHIFT) - 1)

struct rings {
    struct text descriptors, infos, text;
    uint64_t index_mask, descriptor_size, info_size;
    uint64_t first_id, last_id;
};

static void rings_free(struct rings *rings)
{
    text_free(&rings->descriptors);
    text_free(&rings->infos);
    text_free(&rings->text);
}

static struct error *read_rings(struct kernel_reader *reader, struct rings *out)
{
    uint64_t buffer = kernel_integer(reader, kernel_symbol(reader, "prb"), sizeof buffer);
    uint64_t count_bits = kernel_field(reader, buffer, "printk_ringbuffer.desc_ring.count_bits");
    uint64_t descriptors = kernel_field(reader, buffer, "printk_ringbuffer.desc_ring.descs");
    uint64_t infos = kernel_field(reader, buffer, "printk_ringbuffer.desc_ring.infos");
    uint64_t size_bits = kernel_field(reader, buffer, "printk_ringbuffer.text_data_ring.size_bits");
    uint64_t text = kernel_field(reader, buffer, "printk_ringbuffer.text_data_ring.data");
    out->first_id = kernel_field(reader, buffer, "printk_ringbuffer.desc_ring.tail_id");
    out->last_id = kernel_field(reader, buffer, "printk_ringbuffer.desc_ring.head_id");
    out->descriptor_size = kernel_size(reader, "prb_desc");
    out->info_size = kernel_size(reader, "printk_info");
    TRY(kernel_reader_outcome(reader));
    if (count_bits > MOST_SIZE_BITS || size_bits > MOST_SIZE_BITS || !out->descriptor_size || !out->info_size ||
        ((out->last_id - out->first_id) & ID_MASK) >> count_bits)
        return error_new("it is damaged");
    uint64_t count = UINT64_C(1) << count_bits;
    out->index_mask = count - 1;
    TRY(kernel_space_copy(&reader->space, descriptors, count * out->descriptor_size, &out->descriptors));
    TRY(kernel_space_copy(&reader->space, infos, count * out->info_size, &out->infos));
    return kernel_space_copy(&reader->space, text, UINT64_C(1) << size_bits, &out->text);
}

/* A block is an id and then the text. One that would cross the end of the ring lies at its start instead. `*room` is
 * what is left of the ring, which sound blocks share. */
static const char *text_of(const struct text *ring, uint64_t begin, uint64_t next, uint64_t length, uint64_t *room,
                           struct arena *arena)
{
    if (begin & HAS_NO_TEXT || !ring->length)
        return "";
    uint64_t start = (begin / ring->length == next / ring->length ? begin % ring->length : 0) + sizeof(uint64_t);
    uint64_t end = next % ring->length;
    length = end < start ? 0 : smaller(smaller(length, end - start), *room);
    *room -= length;
    SCOPED(text_free) struct text text = {0};
    for (uint64_t index = 0; index < length; index++) {
        uint8_t byte = ring->bytes[start + index];
        if (byte < ' ' || byte > '~' || byte == '\\')
            text_format(&text, "\\x%02x", byte);
        else
            text_append(&text, &byte, 1);
    }
    return arena_string(arena, text_string(&text));
}

struct error *message_ring_read(struct kernel_reader *reader, struct arena *arena, struct kernel_messages *out)
{
    SCOPED(rings_free) struct rings rings = {0};
    struct error *error = read_rings(reader, &rings);
    if (error)
        return error_prefix(error, "cannot read the kernel's log");
    uint64_t room = rings.text.length;
    for (uint64_t step = 0; step <= ((rings.last_id - rings.first_id) & ID_MASK); step++) {
        uint64_t id = (rings.first_id + step) & ID_MASK;
        const char *descriptor = rings.descriptors.bytes + (id & rings.index_mask) * rings.descriptor_size;
        const char *info = rings.infos.bytes + (id & rings.index_mask) * rings.info_size;
        uint64_t word = kernel_field_in(reader, descriptor, "prb_desc.state_var");
        if ((word & ID_MASK) != id ||
            (word >> STATE_SHIFT != STATE_COMMITTED && word >> STATE_SHIFT != STATE_FINALIZED))
            continue;
        VECTOR_PUSH(arena, out,
                    (struct kernel_message){
                        kernel_field_in(reader, info, "printk_info.facility") * MESSAGE_LEVELS +
                            kernel_field_in(reader, info, "printk_info.level"),
                        kernel_field_in(reader, info, "printk_info.seq"),
                        kernel_field_in(reader, info, "printk_info.ts_nsec") / 1000,
                        text_of(&rings.text, kernel_field_in(reader, descriptor, "prb_desc.text_blk_lpos.begin"),
                                kernel_field_in(reader, descriptor, "prb_desc.text_blk_lpos.next"),
                                kernel_field_in(reader, info, "printk_info.text_len"), &room, arena)});
    }
    return kernel_reader_outcome(reader);
}
