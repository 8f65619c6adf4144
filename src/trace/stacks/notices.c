#include "trace/stacks/notices.h"

#include "base/clock.h"
#include "target/symbols/perf_maps.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>

struct notices {
    struct rt_notices *shared;
    struct ring_buffer *wakeups;
    struct symbolizer *symbolizer;
    struct unwind_tables *tables;
    struct stack_copies *copies;
    uint64_t taken;
};

static int ignore(__attribute__((unused)) void *context, __attribute__((unused)) void *bytes,
                  __attribute__((unused)) size_t size)
{
    return 0;
}

struct error *notices_create(const struct engine *engine, struct symbolizer *symbolizer, struct unwind_tables *tables,
                             struct stack_copies *copies, struct notices **out)
{
    struct ring_buffer *wakeups = ring_buffer__new(engine->wakeups, ignore, NULL, NULL);
    if (!wakeups)
        return error_system(errno, "cannot map a BPF ring buffer");
    *out = memory_allocate(1, sizeof **out);
    **out = (struct notices){engine->notices, wakeups, symbolizer, tables, copies};
    engine->notices->is_listening = true;
    return NULL;
}

void notices_destroy(struct notices *notices)
{
    if (notices)
        ring_buffer__free(notices->wakeups);
    free(notices);
}

int notices_descriptor(const struct notices *notices)
{
    return notices ? ring_buffer__epoll_fd(notices->wakeups) : -1;
}

/* Of a path that is too long, only the end is known. */
static void spell_path(const struct rt_notice *notice, struct text *out)
{
    text_add(out, notice->flags & RT_NOTICE_WHOLE_PATH ? "" : "...");
    for (size_t end = smaller(notice->names_length, sizeof notice->names); end > 1;) {
        const char *before = memrchr(notice->names, '\0', end - 1);
        size_t start = before ? before + 1 - notice->names : 0;
        text_add(out, "/");
        text_append(out, notice->names + start, end - 1 - start);
        end = start;
    }
}

/* The tracer's own is the same. */
static struct code_file *add_vdso(struct code_files *files)
{
    struct code_file *file = code_files_find(files, RT_KEY_OF_VDSO);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (file || !header)
        return file;
    return code_files_add_vdso(files, RT_KEY_OF_VDSO, header,
                               header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}

static struct code_file *add_file(struct code_files *files, const struct rt_notice *notice,
                                  const struct observation *process)
{
    SCOPED(text_free) struct text path = {0};
    spell_path(notice, &path);
    const struct rt_file_status *status = &notice->status;
    const struct observed_file observation = {*process,
                                              text_string(&path),
                                              status->inode,
                                              status->size,
                                              status->modified,
                                              status->changed,
                                              notice->start,
                                              notice->end,
                                              notice->flags & RT_NOTICE_MOVED,
                                              notice->flags & RT_NOTICE_PROGRAM};
    return code_files_add_observed(files, notice->key, &observation);
}

/* Returns the file, if it is one. */
static struct code_file *take_notice(const struct notices *notices, const struct rt_notice *notice)
{
    struct symbolizer *symbolizer = notices->symbolizer;
    const struct observation process = {
        (pid_t)notice->process, (pid_t)notice->inner_id, (pid_t)notice->parent,   notice->user,
        notice->group,          notice->started,         notice->mount_namespace, notice->root_inode};
    struct code_file *file = NULL;
    if (!(notice->flags & RT_NOTICE_GENERATED))
        file =
            notice->key == RT_KEY_OF_VDSO ? add_vdso(symbolizer->files) : add_file(symbolizer->files, notice, &process);
    if (!file || (file->is_not_elf && notice->flags & RT_NOTICE_IN_USE))
        perf_maps_add_observed(symbolizer->perf_maps, &process);
    return file;
}

/* All the files are opened before any is read, since they may be about to be deleted. */
void notices_take_files(struct notices *notices)
{
    uint64_t sent = notices ? __atomic_load_n(&notices->shared->sent, __ATOMIC_SEQ_CST) : 0;
    if (!notices || sent == notices->taken)
        return;
    notices->taken = sent;
    struct code_file *files[RT_NOTICES];
    bool is_in_use[RT_NOTICES];
    size_t count = 0;
    for (struct rt_notice *notice = notices->shared->notices; notice < notices->shared->notices + RT_NOTICES;
         notice++) {
        if (__atomic_load_n(&notice->state, __ATOMIC_ACQUIRE) != RT_NOTICE_READY)
            continue;
        files[count] = take_notice(notices, notice);
        is_in_use[count] = notice->flags & RT_NOTICE_IN_USE;
        count += files[count] != NULL;
        __atomic_store_n(&notice->state, RT_NOTICE_FREE, __ATOMIC_RELEASE);
    }
    for (size_t index = 0; index < count; index++) {
        if (is_in_use[index])
            code_file_read(files[index]);
        files[index]->is_withdrawn = false;
        unwind_tables_offer(notices->tables, files[index]);
    }
}

/* While copies come that no table can stop, they are fetched at the usual pace. */
void notices_serve(struct notices *notices, uint64_t deadline)
{
    if (!notices)
        return;
    struct rt_notices *shared = notices->shared;
    ring_buffer__consume(notices->wakeups);
    __atomic_store_n(&shared->is_listening, !unwind_tables_are_full(notices->tables), __ATOMIC_SEQ_CST);
    notices_take_files(notices);
    uint64_t head = __atomic_load_n(&shared->head, __ATOMIC_ACQUIRE);
    while (shared->tail != head && clock_now() < deadline) {
        struct rt_copy *copy = (struct rt_copy *)(shared->copies + shared->tail % RT_COPIES_SIZE);
        uint64_t size = __atomic_load_n(&copy->size, __ATOMIC_ACQUIRE);
        if (!size)
            break;
        notices_take_files(notices);
        stack_copies_unwind(notices->copies, copy);
        memset(copy, 0, size);
        __atomic_store_n(&shared->tail, shared->tail + size, __ATOMIC_RELEASE);
    }
    stack_copies_forget_memory(notices->copies);
}

bool notices_have_copies(const struct notices *notices)
{
    return notices && notices->shared->tail != __atomic_load_n(&notices->shared->head, __ATOMIC_ACQUIRE);
}

void notices_forget_told(struct notices *notices)
{
    if (notices)
        memset(notices->shared->told, 0, sizeof notices->shared->told);
}
