#include "managed/dotnet/dac.h"

#include "base/clock.h"
#include "base/embedded.h"
#include "base/file.h"
#include "machine/dotnet_abi.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HELPER "libfathom-dac.so"

/* A question may take this long, and this much of a processor. Each adds a little to the time that all may take. */
#define LONGEST_WAIT (20 * SECOND)
#define LONGEST_WORK (2 * SECOND)
#define USUAL_WAIT (20 * MILLISECOND)
#define REST_AFTER_FAILURES (60 * SECOND)

enum { MOST_FAILURES = 3, MOST_PAGES = 1 << 16, LOOK_MILLISECONDS = 100 };
enum { MOST_RENEWALS = 12, AGELESS = UINT8_MAX, FEWEST_CONSTANT_PAGES = 32 };

extern const struct packed_file dac_helper[];

struct dac {
    struct coreclr coreclr;
    struct space *space;
    struct snapshot *snapshot;
    struct confinement helper;
    uint64_t interfaces[DAC_INTERFACES];
    struct dac_cache *cache;        /* or NULL */
    uint8_t ages[DAC_CACHED_PAGES]; /* how often each has been renewed */
    bool is_stale;
    uint64_t pages_left, patience;
    unsigned failures;
    uint64_t failed_at;
    struct error *problem;
    struct dac_call call;
    struct dac_reply reply;
};

struct dac *dac_create(const struct coreclr *coreclr, struct space *space)
{
    struct dac *dac = memory_allocate(1, sizeof *dac);
    dac->coreclr = *coreclr;
    dac->space = space;
    return dac;
}

static void end_helper(struct dac *dac)
{
    confinement_end(&dac->helper);
    if (dac->cache)
        munmap(dac->cache, sizeof *dac->cache);
    dac->cache = NULL;
}

void dac_destroy(struct dac *dac)
{
    if (!dac)
        return;
    end_helper(dac);
    error_free(dac->problem);
    free(dac);
}

void dac_look_at(struct dac *dac, struct snapshot *snapshot)
{
    dac->snapshot = snapshot;
    dac->is_stale = true;
    dac->pages_left = MOST_PAGES;
    if (clock_now() - dac->failed_at > REST_AFTER_FAILURES)
        dac->failures = 0;
}

const char *dac_problem(const struct dac *dac)
{
    return dac->problem ? dac->problem->message : NULL;
}

static void give_up(struct dac *dac, struct error *error)
{
    end_helper(dac);
    error_free(dac->problem);
    dac->problem = error;
    dac->failures++;
    dac->failed_at = clock_now();
}

static size_t read_registers(const struct snapshot *snapshot, uint64_t id, struct dotnet_context *out)
{
    VECTOR_EACH(thread, &snapshot->threads) {
        if ((uint64_t)thread->inner_id != id || thread->extent == REGISTERS_NONE)
            continue;
        struct user_regs_struct all = thread->registers;
        out->flags = DOTNET_CONTEXT_FLAGS;
        for (enum machine_register which = 0; which <= REGISTER_PC; which++)
            out->registers[which] = *thread_register(&all, which);
        return sizeof *out;
    }
    return 0;
}

static bool fill_page(struct dac *dac, uint64_t address)
{
    size_t index = dac_cache_index(address);
    dac->cache->tags[index] =
        snapshot_read(dac->snapshot, address, dac->cache->pages[index], PAGE_BYTES) ? address + 1 : 0;
    return dac->cache->tags[index];
}

/* The library reads much at once only of an assembly's metadata. It copies all of that again each time that it has been
 * flushed, and that does not change. */
static void fill_pages(struct dac *dac, uint64_t address, uint64_t count)
{
    uint8_t age = count >= FEWEST_CONSTANT_PAGES ? AGELESS : 0;
    for (count = smaller(count, DAC_CACHED_PAGES / 2); count-- > 0 && dac->pages_left; address += PAGE_BYTES) {
        dac->pages_left--;
        dac->ages[dac_cache_index(address)] = age;
        if (!fill_page(dac, address))
            break;
    }
}

static bool answer_question(struct dac *dac)
{
    struct dotnet_context context = {0};
    size_t length = 0;
    if (dac->reply.kind == DAC_WANTS_REGISTERS) {
        length = read_registers(dac->snapshot, dac->reply.value, &context);
    } else {
        fill_pages(dac, dac->reply.value / PAGE_BYTES * PAGE_BYTES, dac->reply.value % PAGE_BYTES + 1);
    }
    return confinement_send(&dac->helper, &context, length ?: DAC_REFUSAL_BYTES);
}

static struct error *explain_end(const struct dac *dac)
{
    return dac->helper.refused ? error_new(DAC_LIBRARY " needs %s, which is not at hand", dac->helper.refused)
                               : error_new(DAC_LIBRARY " has crashed");
}

/* Time is counted in turns of at most one wait, so that it does not pass while Fathom itself is stopped. */
static struct error *await_answer(struct dac *dac)
{
    const ssize_t header = offsetof(struct dac_reply, data);
    dac->patience = smaller(dac->patience + USUAL_WAIT, LONGEST_WAIT);
    uint64_t worked = 0;
    for (uint64_t start = clock_now(), last = start;;) {
        ssize_t length = confinement_receive(&dac->helper, &dac->reply, sizeof dac->reply, LOOK_MILLISECONDS);
        uint64_t now = clock_now();
        dac->patience -= smaller(dac->patience, smaller(now - last, LOOK_MILLISECONDS * MILLISECOND));
        last = now;
        if (length == header + dac->call.size && dac->reply.kind == DAC_ANSWER)
            return NULL;
        if (length && (length != header || dac->reply.kind == DAC_ANSWER || !answer_question(dac)))
            return explain_end(dac);
        uint64_t time = now - start < USUAL_WAIT ? 0 : confinement_cpu_time(&dac->helper);
        worked = worked ?: time;
        if (!dac->patience || time > worked + LONGEST_WORK)
            return error_new(DAC_LIBRARY " has not answered in time");
    }
}

static struct error *exchange(struct dac *dac, uint64_t object, unsigned method, const struct dac_argument *arguments,
                              size_t count)
{
    struct dac_call *call = &dac->call;
    memset(call, 0, offsetof(struct dac_call, data));
    call->object = object;
    call->method = method & UINT8_MAX;
    size_t sent = 0;
    for (size_t index = 0; index < count; index++) {
        const struct dac_argument *argument = &arguments[index];
        call->arguments[index] = argument->size ? call->size : argument->value;
        call->pointers |= (argument->size != 0) << index;
        if (argument->is_sent) {
            memset(call->data + sent, 0, call->size - sent);
            memcpy(call->data + call->size, (const void *)argument->value, argument->size);
            sent = call->size + argument->size;
        }
        call->size += align_up(argument->size, sizeof(uint64_t));
    }
    if (!confinement_send(&dac->helper, call, offsetof(struct dac_call, data) + sent))
        return explain_end(dac);
    TRY(await_answer(dac));
    for (size_t index = 0; index < count; index++)
        if (arguments[index].size)
            memcpy((void *)arguments[index].value, dac->reply.data + call->arguments[index], arguments[index].size);
    return NULL;
}

static struct error *find_interfaces(struct dac *dac)
{
    static const struct identifier {
        uint32_t first;
        uint16_t second, third;
        uint8_t rest[8];
    } identifiers[DAC_INTERFACES] = {
        [DAC_PROCESS] = {0x5c552ab6, 0xfc09, 0x4cb3, {0x8e, 0x36, 0x22, 0xfa, 0x03, 0xc7, 0x98, 0xb7}},
        [DAC_SOS] = {0x436f00f2, 0xb42a, 0x4b9f, {0x87, 0x0c, 0xe7, 0x3d, 0xb6, 0x6a, 0xe9, 0x30}},
        [DAC_SOS_8] = {0xc12f35a9, 0xe55c, 0x4520, {0xa8, 0x94, 0xb3, 0xdc, 0x51, 0x65, 0xdf, 0xce}},
        [DAC_SOS_12] = {0x1b93bacc, 0x8ca4, 0x432d, {0x94, 0x3a, 0x3e, 0x6e, 0x7e, 0xc0, 0xb0, 0xa3}},
        [DAC_SOS_14] = {0x9aa22aca, 0x6dc6, 0x4a0c, {0xb4, 0xe0, 0x70, 0xd2, 0x41, 0x6b, 0x98, 0x37}},
    };
    uint64_t first = 0;
    TRY(exchange(dac, 0, 0, (struct dac_argument[]){{dac->coreclr.module->start}, DAC_OUT(&first)}, 2));
    if (!first)
        return error_new(DAC_LIBRARY " cannot read the runtime (error %#x)", (unsigned)dac->reply.value);
    for (enum dac_interface index = DAC_PROCESS; index < DAC_INTERFACES; index++) {
        struct identifier identifier = identifiers[index];
        TRY(exchange(dac, first, DAC_QUERY_INTERFACE,
                     (struct dac_argument[]){DAC_IN_OUT(&identifier), DAC_OUT(&dac->interfaces[index])}, 2));
    }
    return NULL;
}

static struct error *unpack_helper(int *out)
{
    SCOPED(text_free) struct text bytes = {0};
    embedded_unpack(dac_helper, HELPER, &bytes);
    *out = memfd_create(HELPER, MFD_CLOEXEC);
    return *out < 0 ? error_system(errno, "cannot make a helper program")
                    : file_write(*out, "the helper program", bytes.bytes, bytes.length);
}

static struct error *make_cache(struct dac *dac, int *out)
{
    *out = memfd_create("fathom-dac-cache", MFD_CLOEXEC);
    void *cache = *out < 0 || ftruncate(*out, sizeof *dac->cache) < 0
                      ? MAP_FAILED
                      : mmap(NULL, sizeof *dac->cache, PROT_READ | PROT_WRITE, MAP_SHARED, *out, 0);
    if (cache == MAP_FAILED)
        return error_system(errno, "cannot make memory for a helper process");
    dac->cache = cache;
    return NULL;
}

static struct error *start(struct dac *dac)
{
    SCOPED(descriptor_close) int library = -1;
    SCOPED(descriptor_close) int program = -1;
    SCOPED(descriptor_close) int cache = -1;
    SCOPED(arena_free) struct arena arena = {0};
    struct confinement_plan plan = {.program = HELPER, DAC_LIBRARY};
    TRY(coreclr_open_dac(&dac->coreclr, &library));
    TRY(unpack_helper(&program));
    TRY(make_cache(dac, &cache));
    plan.shared = cache;
    VECTOR_PUSH(&arena, &plan.libraries, (struct library_file){DAC_LIBRARY, library});
    VECTOR_PUSH(&arena, &plan.libraries, (struct library_file){HELPER, program});
    TRY(coreclr_plan_helper(dac->space, &arena, &plan));
    TRY(confinement_start(&plan, &dac->helper));
    dac->patience = LONGEST_WAIT;
    dac->is_stale = false;
    return find_interfaces(dac);
}

/* One that cannot start is not tried again, and an object has ended with the helper that made it. */
static bool make_ready(struct dac *dac, uint64_t object)
{
    struct error *error = !dac->helper.id && !object && dac->failures < MOST_FAILURES ? start(dac) : NULL;
    if (error) {
        dac->failures += MOST_FAILURES;
        give_up(dac, error);
    }
    return dac->helper.id;
}

void dac_forget(struct dac *dac)
{
    if (!dac->is_stale || !dac->helper.id)
        return;
    dac->is_stale = false;
    for (size_t index = 0; index < DAC_CACHED_PAGES; index++) {
        if (!dac->cache->tags[index] || dac->ages[index] == AGELESS)
            continue;
        if (dac->ages[index]++ < MOST_RENEWALS)
            fill_page(dac, dac->cache->tags[index] - 1);
        else
            dac->cache->tags[index] = 0;
    }
    dac_call(dac, 0, DAC_FLUSH, NULL, 0);
}

void dac_discard(struct dac *dac, uint64_t address, uint64_t size)
{
    for (size_t index = 0; dac->cache && index < DAC_CACHED_PAGES; index++)
        if (dac->ages[index] == AGELESS && dac->cache->tags[index] + PAGE_BYTES - address < size + PAGE_BYTES)
            dac->cache->tags[index] = 0;
}

bool dac_call(struct dac *dac, uint64_t object, enum dac_method method, const struct dac_argument *arguments,
              size_t count)
{
    uint64_t callee = make_ready(dac, object) ? object ?: dac->interfaces[method >> 8] : 0;
    struct error *error = callee ? exchange(dac, callee, method, arguments, count) : NULL;
    if (error)
        give_up(dac, error);
    bool has_succeeded = callee && !error && (int32_t)dac->reply.value >= 0;
    for (size_t index = 0; index < count && !has_succeeded; index++)
        if (arguments[index].size)
            memset((void *)arguments[index].value, 0, arguments[index].size);
    return has_succeeded;
}
