#include "trace/stacks/shared_tables.h"

#include <string.h>

struct room shared_tables_reserve(const struct shared_tables *shared, size_t size)
{
    struct text *data = &shared->storage->data;
    uint32_t start = data->length;
    text_repeat(data, 0, align_up(size, sizeof(uint64_t)));
    return (struct room){start, start, data->length};
}

static void store(uint8_t *to, const void *bytes, size_t size)
{
    if (size == sizeof(uint64_t))
        __atomic_store_n((uint64_t *)to, *(const uint64_t *)bytes, __ATOMIC_RELEASE);
    else if (size == sizeof(uint32_t))
        __atomic_store_n((uint32_t *)to, *(const uint32_t *)bytes, __ATOMIC_RELEASE);
    else
        memcpy(to, bytes, size);
}

static void publish(const struct shared_tables *shared, uint32_t offset, const void *bytes, size_t size, bool is_secret)
{
    if (!shared->engines->count)
        store((uint8_t *)shared->storage->data.bytes + offset, bytes, size);
    VECTOR_EACH(engine, shared->engines)
        if (!is_secret || (*engine)->is_private)
            store((*engine)->memory + offset, bytes, size);
}

void shared_tables_write(const struct shared_tables *shared, uint32_t offset, const void *bytes, size_t size)
{
    publish(shared, offset, bytes, size, false);
}

void shared_tables_set(const struct shared_tables *shared, size_t offset, uint64_t word, bool is_secret)
{
    publish(shared, shared->storage->stacks + offset, &word, sizeof word, is_secret);
}

uint32_t shared_tables_put(const struct shared_tables *shared, struct room *room, const void *bytes, size_t size)
{
    uint32_t offset = room->next;
    if (align_up(size, sizeof(uint64_t)) > room->end - offset)
        return 0;
    publish(shared, offset, bytes, size, false);
    room->next += align_up(size, sizeof(uint64_t));
    return offset;
}

bool shared_tables_reach_processes(const struct shared_tables *shared)
{
    VECTOR_EACH(engine, shared->engines)
        if (!(*engine)->is_private)
            return true;
    return !shared->engines->count;
}
