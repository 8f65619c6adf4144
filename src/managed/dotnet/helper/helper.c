/* The program in which the runtime's data access library runs. It makes the calls that Fathom sends, and passes on the
 * library's questions. It has no rights: see managed/dotnet/confinement.h. */
#include "machine/dotnet_abi.h"
#include "managed/dotnet/helper/protocol.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define NOT_IMPLEMENTED UINT32_C(0x80004001)
#define NO_INTERFACE UINT32_C(0x80004002)
#define FAILED UINT32_C(0x80004005)

enum { PROCESS_ATTACH = 1, DATA_TARGET_ID = 0x3e11ccee };

/* Without this, glibc's loader takes the file for a static program. */
__attribute__((used, section(".interp"))) static const char interpreter[] = "/loader";

int DllMain(void *library, uint32_t reason, void *reserved);
uint32_t CLRDataCreateInstance(const void *interface, const void *target, void *out);

static struct dac_call call;
static struct dac_reply answer;
static uint64_t runtime_address;
static const struct dac_cache *cache;

static bool ask(enum dac_reply_kind kind, uint64_t value, void *bytes, size_t length)
{
    uint64_t question[] = {kind, value};
    return write(STDIN_FILENO, question, sizeof question) > 0 && read(STDIN_FILENO, bytes, length) == (ssize_t)length;
}

static const uint8_t *page_at(uint64_t address, uint64_t more)
{
    size_t index = dac_cache_index(address);
    if (cache->tags[index] != address + 1)
        ask(DAC_WANTS_PAGES, address + (more < PAGE_BYTES ? more : PAGE_BYTES - 1), &(uint8_t){0}, DAC_REFUSAL_BYTES);
    return cache->tags[index] == address + 1 ? cache->pages[index] : NULL;
}

/* These are the methods of ICLRDataTarget. */

static uint32_t query_interface(void *self, const uint32_t *interface, void **out)
{
    *out = !*interface || *interface == DATA_TARGET_ID ? self : NULL;
    return *out ? 0 : NO_INTERFACE;
}

static uint32_t count_reference(void)
{
    return 1;
}

static uint32_t get_machine(__attribute__((unused)) void *self, uint32_t *out)
{
    *out = DOTNET_MACHINE;
    return 0;
}

static uint32_t get_pointer_size(__attribute__((unused)) void *self, uint32_t *out)
{
    *out = sizeof(void *);
    return 0;
}

static uint32_t get_image_base(__attribute__((unused)) void *self, __attribute__((unused)) const void *name,
                               uint64_t *out)
{
    *out = runtime_address;
    return 0;
}

static uint32_t read_memory(__attribute__((unused)) void *self, uint64_t address, uint8_t *bytes, uint32_t length,
                            uint32_t *out)
{
    uint32_t done = 0;
    while (done < length) {
        uint32_t offset = (address + done) % PAGE_BYTES;
        uint32_t part = length - done < PAGE_BYTES - offset ? length - done : PAGE_BYTES - offset;
        const uint8_t *page = page_at(address + done - offset, (offset + length - done - 1) / PAGE_BYTES);
        if (!page)
            break;
        memcpy(bytes + done, page + offset, part);
        done += part;
    }
    if (out)
        *out = done;
    return done || !length ? 0 : FAILED;
}

static uint32_t get_context(__attribute__((unused)) void *self, uint32_t thread, __attribute__((unused)) uint32_t flags,
                            uint32_t size, struct dotnet_context *out)
{
    if (size < sizeof *out)
        return FAILED;
    memset(out, 0, size);
    return ask(DAC_WANTS_REGISTERS, thread, out, sizeof *out) ? 0 : FAILED;
}

static uint32_t refuse(void)
{
    return NOT_IMPLEMENTED;
}

static const void *const target_methods[] = {
    query_interface, count_reference, count_reference, get_machine, get_pointer_size, get_image_base, read_memory,
    refuse,          refuse,          refuse,          refuse,      get_context,      refuse,         refuse,
};
static const void *const *const target = target_methods;

static uint32_t invoke(uint64_t object, unsigned place, const uint64_t words[DAC_MOST_ARGUMENTS])
{
    typedef uint32_t method(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
    return (*(method ***)object)[place](object, words[0], words[1], words[2], words[3], words[4], words[5]);
}

#define INVOKE(object, place, ...) invoke(object, place, (const uint64_t[DAC_MOST_ARGUMENTS]){__VA_ARGS__})

static uint32_t find_il_offset(uint64_t process, uint64_t address, uint64_t out)
{
    enum { START_INSTANCES = 27, NEXT_INSTANCE, END_INSTANCES, RELEASE = 2, IL_OFFSETS = 12 };
    uint64_t list = 0;
    uint64_t instance = 0;
    uint32_t count = 0;
    if (INVOKE(process, START_INSTANCES, address, 0, (uint64_t)&list) || !list)
        return FAILED;
    if (!INVOKE(process, NEXT_INSTANCE, (uint64_t)&list, (uint64_t)&instance)) {
        INVOKE(instance, IL_OFFSETS, address, 1, (uint64_t)&count, out);
        INVOKE(instance, RELEASE, 0);
    }
    INVOKE(process, END_INSTANCES, list);
    return count ? 0 : FAILED;
}

static uint32_t make_call(void)
{
    static const uint32_t unknown_interface[] = {0, 0, 0xc0, 0x46000000};
    uint64_t *words = call.arguments;
    for (unsigned index = 0; index < DAC_MOST_ARGUMENTS; index++)
        if (call.pointers >> index & 1)
            words[index] += (uint64_t)answer.data;
    if (call.method == DAC_FIND_IL_OFFSET)
        return find_il_offset(call.object, words[0], words[1]);
    if (call.object)
        return invoke(call.object, call.method, words);
    runtime_address = words[0];
    return DllMain(NULL, PROCESS_ATTACH, NULL) ? CLRDataCreateInstance(unknown_interface, &target, (void *)words[1])
                                               : FAILED;
}

int main(void)
{
    const ssize_t header = offsetof(struct dac_call, data);
    cache = mmap(NULL, sizeof *cache, PROT_READ, MAP_SHARED, STDOUT_FILENO, 0);
    close(STDOUT_FILENO);
    for (ssize_t length = 0; (length = read(STDIN_FILENO, &call, sizeof call)) >= header;) {
        memset(answer.data, 0, call.size);
        memcpy(answer.data, call.data, length - header);
        answer.value = make_call();
        if (write(STDIN_FILENO, &answer, offsetof(struct dac_reply, data) + call.size) < 0)
            break;
    }
    _exit(0);
}
