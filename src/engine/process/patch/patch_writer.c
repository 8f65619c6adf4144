#include "engine/process/patch/patch_writer.h"

#include "engine/process/patch/page_reader.h"

struct patch_share patches_next_share(const struct module_plan *plan, struct patch_share last, size_t *pages)
{
    struct patch_share share = {last.end_window, last.end_window, last.end_patch, last.end_patch};
    for (uint64_t page = UINT64_MAX; share.end_window < plan->windows.count; share.end_window++) {
        const struct window *window = &plan->windows.items[share.end_window];
        if (window->start / PAGE_BYTES != page && !*pages)
            break;
        *pages -= window->start / PAGE_BYTES != page;
        page = window->start / PAGE_BYTES;
        share.end_patch += window->is_entered ? 1 + (window->island != 0) : 0;
    }
    return share;
}

bool patches_still_fit(const struct injector *injector, const struct module_plan *plan, struct patch_share share)
{
    struct page_reader reader = {injector};
    for (size_t index = share.first_window; index < share.end_window; index++) {
        const struct window *window = &plan->windows.items[index];
        if (window->hook ? !page_reader_finds(&reader, window->hook->place, (const uint8_t *)EMPTY_HOOK, JUMP_SIZE)
                         : !page_reader_finds(&reader, plan->module->bias + window->start,
                                              plan->map.bytes + (window->start - plan->map.start),
                                              window->reach - window->start))
            return false;
    }
    return true;
}

/* A marker's semaphore counts the tracers that want it. Several markers may share one. */
void patches_add_semaphores(const struct injector *injector, const struct module_plan *plan, struct arena *arena,
                            struct patches *patches)
{
    const struct module *module = plan->module;
    struct table seen = {0};
    VECTOR_EACH(offset, &plan->semaphores) {
        VECTOR_EACH(segment, elf_image_segments(module->image)) {
            struct patch patch = {module->bias + segment->address + (*offset - segment->offset), sizeof(uint16_t),
                                  .is_semaphore = true};
            uint16_t count = 0;
            if (!segment->writable || *offset - segment->offset >= segment->file_size ||
                !injector_read(injector, patch.address, &count, sizeof count))
                continue;
            memcpy(patch.original, &count, sizeof count);
            memcpy(patch.patched, &(uint16_t){count + 1}, sizeof count);
            void **slot = table_slot(&seen, arena, &patch.address, sizeof patch.address);
            if (!*slot)
                VECTOR_PUSH(arena, patches, patch);
            *slot = patches;
        }
    }
}

/* Reads a page of the module's code, unless it has a breakpoint that the file lacks. That may be another tool's uprobe,
 * and were it written back just after that tool took it away, it would kill the process. */
static bool read_plain_code(const struct injector *injector, const struct module_plan *plan, uint64_t start,
                            uint8_t page[PAGE_BYTES])
{
    uint64_t offset = start - plan->module->bias - plan->map.start;
    uint64_t size = plan->map.end - plan->map.start;
    if (!code_map_has(&plan->map, plan->map.start + offset) || size - offset < PAGE_BYTES ||
        !injector_read(injector, start, page, PAGE_BYTES))
        return false;
    for (const uint8_t *at = page; (at = memchr(at, BREAKPOINT_BYTE, page + PAGE_BYTES - at)); at++)
        if (plan->map.bytes[offset + (at - page)] != BREAKPOINT_BYTE)
            return false;
    return true;
}

static bool lies_in_page(const struct patch *patch, uint64_t start)
{
    return patch->address - start <= (uint64_t)PAGE_BYTES - patch->length;
}

/* A call for each patch would be most of the pause, so those that follow one another in a page go in with one. */
bool patches_write(const struct injector *injector, const struct module_plan *plan, const struct patch *patches,
                   size_t count)
{
    const struct patch *end = patches + count;
    for (const struct patch *next = patches; next < end;) {
        uint8_t page[PAGE_BYTES];
        uint64_t start = next->address & -(uint64_t)PAGE_BYTES;
        bool is_together = lies_in_page(next, start) && read_plain_code(injector, plan, start, page);
        do {
            if (is_together)
                memcpy(page + (next->address - start), next->patched, next->length);
            else if (!injector_write(injector, next->address, next->patched, next->length))
                return false;
        } while (++next < end && lies_in_page(next, start));
        if (is_together && !injector_write(injector, start, page, PAGE_BYTES))
            return false;
    }
    return true;
}
