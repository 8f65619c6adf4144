#include "target/kernel/stopped/qemu_stub.h"

#include "base/arena.h"
#include "machine/elf_abi.h"
#include "machine/kernel_abi.h"
#include "target/kernel/stopped/gdb_remote.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { GREETING_SECONDS = 5, ANSWER_SECONDS = 30 };
enum { LARGEST_READ = 2048, READS_AT_ONCE = 64, BLOCK_SIZE = 512, BLOCKS = 1021 };
enum {
    MOST_CPUS = 8192,
    MOST_STRAY_PACKETS = 4 * READS_AT_ONCE,
    LONGEST_COMMAND = 2000,
    MOST_MONITOR_PACKETS = 1 << 16
};
/* As the protocol numbers them. QEMU reports the first when the guest powers off. */
enum { SIGNAL_QUIT = 3, SIGNAL_TRAP = 5 };

struct block {
    uint64_t address, epoch;
    uint8_t bytes[BLOCK_SIZE];
};

struct qemu_stub {
    struct stopped_machine machine;
    struct gdb_remote remote;
    const char *name;
    struct strings threads; /* the id of each CPU, as the stub spells it */
    int failure;            /* the number of the error that lost the stub, or 0 */
    uint64_t epoch;         /* changes whenever the guest may have run */
    struct block blocks[BLOCKS];
    size_t known_cpu;
    uint64_t known_cpu_epoch;
    struct kernel_cpu known_cpu_state;
    struct arena arena;
};

static const char *answer(const struct qemu_stub *stub)
{
    return text_string(&stub->remote.packet);
}

static struct error *lose(struct qemu_stub *stub, struct error *error)
{
    if (!error)
        return NULL;
    stub->failure = error->number;
    return error->number == EINTR ? error : error_prefix(error, "lost the stub at %s", stub->name);
}

static struct error *unexpected(struct qemu_stub *stub, const char *what)
{
    return lose(stub, error_numbered(EPROTO, error_new("it gave \"%.20s\" for %s", answer(stub), what)));
}

static struct error *receive_any(struct qemu_stub *stub, int seconds)
{
    if (!stub->failure)
        return lose(stub, gdb_remote_receive(&stub->remote, seconds));
    text_truncate(&stub->remote.queued, 0);
    return error_numbered(stub->failure, error_new("lost the stub at %s", stub->name));
}

/* The stub reports a stop unasked when we connect, and if something else has run the guest. */
static struct error *receive_within(struct qemu_stub *stub, int seconds)
{
    for (unsigned count = 0; count < MOST_STRAY_PACKETS; count++) {
        TRY(receive_any(stub, seconds));
        if (*answer(stub) == 'W')
            return lose(stub, error_numbered(ECONNRESET, error_new("QEMU has ended")));
        if (*answer(stub) != 'T')
            return NULL;
        stub->epoch++;
    }
    return unexpected(stub, "an answer");
}

static struct error *receive(struct qemu_stub *stub)
{
    return receive_within(stub, ANSWER_SECONDS);
}

static struct error *receive_consent(struct qemu_stub *stub)
{
    TRY(receive(stub));
    return string_equals(answer(stub), "OK") ? NULL : unexpected(stub, "OK");
}

static struct error *read_batch(struct qemu_stub *stub, uint64_t address, uint8_t *out, size_t size)
{
    for (size_t done = 0; done < size; done += LARGEST_READ)
        gdb_remote_queue(&stub->remote, "m%" PRIx64 ",%" PRIx64, address + done, smaller(size - done, LARGEST_READ));
    bool is_whole = true;
    for (size_t done = 0; done < size; done += LARGEST_READ) {
        size_t part = smaller(size - done, LARGEST_READ);
        TRY(receive(stub));
        if (*answer(stub) == 'E' && stub->remote.packet.length % 2)
            is_whole = false;
        else if (stub->remote.packet.length != 2 * part || !gdb_remote_decode(answer(stub), part, out + done))
            return unexpected(stub, "memory");
    }
    return is_whole
               ? NULL
               : error_numbered(EFAULT, error_new("the guest has no memory at physical address 0x%" PRIx64, address));
}

static struct error *read_physical(struct stopped_machine *machine, uint64_t address, void *out, size_t size)
{
    struct qemu_stub *stub = (struct qemu_stub *)machine;
    uint64_t start = address - address % BLOCK_SIZE;
    if (address - start + size <= BLOCK_SIZE) {
        struct block *block = &stub->blocks[start / BLOCK_SIZE % BLOCKS];
        if (block->epoch != stub->epoch || block->address != start) {
            block->epoch = 0;
            TRY(read_batch(stub, start, block->bytes, BLOCK_SIZE));
            block->address = start;
            block->epoch = stub->epoch;
        }
        memcpy(out, block->bytes + (address - start), size);
        return NULL;
    }
    for (size_t done = 0, part = 0; done < size; done += part) {
        part = smaller(size - done, LARGEST_READ * READS_AT_ONCE);
        TRY(read_batch(stub, address + done, (uint8_t *)out + done, part));
    }
    return NULL;
}

static struct error *read_cpu(struct stopped_machine *machine, size_t index, struct kernel_cpu *out)
{
    struct qemu_stub *stub = (struct qemu_stub *)machine;
    if (stub->known_cpu_epoch != stub->epoch || stub->known_cpu != index) {
        gdb_remote_queue(&stub->remote, "Hg%s", stub->threads.items[index]);
        gdb_remote_queue(&stub->remote, "g");
        TRY(receive_consent(stub));
        TRY(receive(stub));
        uint8_t bytes[LARGEST_READ];
        size_t size = smaller(stub->remote.packet.length / 2, sizeof bytes);
        if (!gdb_remote_decode(answer(stub), size, bytes) || !kernel_cpu_from_stub(bytes, size, &stub->known_cpu_state))
            return unexpected(stub, "registers");
        stub->known_cpu = index;
        stub->known_cpu_epoch = stub->epoch;
    }
    *out = stub->known_cpu_state;
    return NULL;
}

static size_t thread_id_length(const char *text)
{
    return smaller(strspn(text, "0123456789abcdefp."), sizeof "pffffffff.ffffffff");
}

static struct error *list_cpus(struct qemu_stub *stub)
{
    for (const char *request = "qfThreadInfo";; request = "qsThreadInfo") {
        gdb_remote_queue(&stub->remote, "%s", request);
        TRY(receive(stub));
        const char *next = answer(stub);
        if (*next == 'l' && stub->threads.count)
            break;
        do {
            size_t length = *next == 'm' || *next == ',' ? thread_id_length(++next) : 0;
            if (!length || stub->threads.count == MOST_CPUS)
                return unexpected(stub, "a list of CPUs");
            VECTOR_PUSH(&stub->arena, &stub->threads, arena_copy(&stub->arena, next, length));
            next += length;
        } while (*next);
    }
    stub->machine.cpu_count = stub->threads.count;
    return NULL;
}

static bool is_list_of_extensions(const char *text)
{
    return strstr(text, "PhyMemMode");
}

static struct error *greet(struct qemu_stub *stub)
{
    gdb_remote_queue(&stub->remote, "qqemu.Supported");
    struct error *error = receive_within(stub, GREETING_SECONDS);
    if (error && error->number == ETIMEDOUT) {
        error_free(error);
        return error_new("%s has not answered in %d s; it is no gdb stub, or another debugger is attached to it",
                         stub->name, GREETING_SECONDS);
    }
    if (error && error->number == EPROTO) {
        error_free(error);
        return error_new("%s does not speak the gdb remote protocol; give the address of QEMU's -gdb", stub->name);
    }
    if (!error && !is_list_of_extensions(answer(stub))) {
        stub->failure = ENOTSUP;
        return error_new("the gdb stub at %s is not QEMU's: it cannot read physical memory", stub->name);
    }
    return error;
}

static struct error *prepare(struct qemu_stub *stub)
{
    TRY(greet(stub));
    gdb_remote_queue(&stub->remote, "qXfer:features:read:target.xml:0,400");
    TRY(receive(stub));
    if (!strstr(answer(stub), KERNEL_GDB_ARCHITECTURE))
        return error_new("the guest at %s is not an " PROCESSOR_NAME " machine", stub->name);
    /* This also removes the breakpoints of a debugger that was killed. */
    gdb_remote_queue(&stub->remote, "?");
    gdb_remote_queue(&stub->remote, "Qqemu.PhyMemMode:1");
    TRY(receive_consent(stub));
    return list_cpus(stub);
}

struct error *qemu_stub_attach(int socket, const char *name, int cancel, struct qemu_stub **out)
{
    struct qemu_stub *stub = memory_allocate(1, sizeof *stub);
    stub->machine = (struct stopped_machine){read_physical, read_cpu};
    stub->remote.socket = socket;
    stub->remote.cancel = cancel;
    stub->name = name;
    stub->epoch = 1;
    struct error *error = prepare(stub);
    if (error)
        return error_first(error, qemu_stub_detach(stub));
    *out = stub;
    return NULL;
}

/* Passes over the answers to requests that were cancelled. */
struct error *qemu_stub_synchronize(struct qemu_stub *stub)
{
    stub->epoch++;
    gdb_remote_queue(&stub->remote, "qqemu.Supported");
    for (unsigned count = 0; count < MOST_STRAY_PACKETS; count++) {
        TRY(receive(stub));
        if (is_list_of_extensions(answer(stub)))
            return NULL;
    }
    return unexpected(stub, "an answer");
}

/* QEMU keeps the choice of physical memory for the next debugger. Nothing may follow the request to detach, since any
 * byte stops a running guest. */
static void queue_farewell(struct qemu_stub *stub)
{
    gdb_remote_queue(&stub->remote, "Qqemu.PhyMemMode:0");
    gdb_remote_queue(&stub->remote, "D;1");
}

struct error *qemu_stub_detach(struct qemu_stub *stub)
{
    struct error *error = NULL;
    stub->remote.cancel = -1;
    if (stub->failure == EINTR && stub->machine.cpu_count)
        stub->failure = 0;
    if (!stub->failure)
        error = qemu_stub_synchronize(stub);
    /* A QEMU that is busy with another debugger will accept this connection later, and stop the guest for it. So the
     * request is sent even to a peer that does not answer. */
    if (stub->failure != EPROTO || stub->machine.cpu_count) {
        queue_farewell(stub);
        error_free(gdb_remote_flush(&stub->remote));
    }
    for (int count = 0; count < 2 && !stub->failure; count++)
        error = receive_consent(stub);
    if (stub->failure == ECONNRESET) {
        error_free(error);
        error = NULL;
    }
    gdb_remote_close(&stub->remote);
    arena_free(&stub->arena);
    free(stub);
    return error_advise(error, "the guest may still be stopped");
}

struct stopped_machine *qemu_stub_machine(struct qemu_stub *stub)
{
    return &stub->machine;
}

bool qemu_stub_is_lost(const struct qemu_stub *stub)
{
    return stub->failure;
}

int qemu_stub_descriptor(const struct qemu_stub *stub)
{
    return stub->remote.socket;
}

struct error *qemu_stub_set_trap(struct qemu_stub *stub, struct guest_trap trap, bool is_wanted)
{
    gdb_remote_queue(&stub->remote, "%c%d,%" PRIx64 ",%" PRIx64, is_wanted ? 'Z' : 'z', trap.size ? 2 : 0, trap.address,
                     trap.size ?: 1);
    TRY(receive(stub));
    if (!is_wanted || string_equals(answer(stub), "OK"))
        return NULL;
    return error_new("QEMU refuses a %s at 0x%" PRIx64, trap.size ? "watchpoint" : "breakpoint", trap.address);
}

/* Such as T05thread:01;watch:ffffffff82a07980; */
static struct error *await_stop(struct qemu_stub *stub, int interrupt, struct guest_stop *out)
{
    stub->epoch++;
    if (!stub->failure)
        TRY(lose(stub, gdb_remote_await(&stub->remote, interrupt)));
    TRY(receive_any(stub, ANSWER_SECONDS));
    const char *text = answer(stub);
    uint8_t signal = 0;
    if ((*text != 'T' && *text != 'W') || !gdb_remote_decode(text + 1, 1, &signal))
        return unexpected(stub, "the reason of a stop");
    *out = (struct guest_stop){*text == 'W' || signal == SIGNAL_QUIT ? STOP_END
                               : signal == SIGNAL_TRAP               ? STOP_TRAP
                                                                     : STOP_PAUSE};
    const char *thread = strstr(text, "thread:");
    const char *watch = strstr(text, "watch:");
    for (size_t index = 0; thread && index < stub->threads.count; index++) {
        const char *id = thread + strlen("thread:");
        if (strlen(stub->threads.items[index]) == thread_id_length(id) &&
            string_starts_with(id, stub->threads.items[index]))
            out->cpu = index;
    }
    if (watch && out->kind == STOP_TRAP)
        *out = (struct guest_stop){STOP_WATCH, out->cpu, strtoull(watch + strlen("watch:"), NULL, 16)};
    return NULL;
}

struct error *qemu_stub_continue(struct qemu_stub *stub, int interrupt, struct guest_stop *out)
{
    gdb_remote_queue(&stub->remote, "c");
    return await_stop(stub, interrupt, out);
}

/* If the step is interrupted, QEMU ends the stepping only of the CPU that Hc has named. */
struct error *qemu_stub_step(struct qemu_stub *stub, size_t cpu, int interrupt, struct guest_stop *out)
{
    gdb_remote_queue(&stub->remote, "Hc%s", stub->threads.items[cpu]);
    TRY(receive_consent(stub));
    gdb_remote_queue(&stub->remote, "vCont;s:%s", stub->threads.items[cpu]);
    return await_stop(stub, interrupt, out);
}

static bool add_decoded(const char *digits, struct text *out)
{
    size_t start = out->length;
    text_repeat(out, '\0', strlen(digits) / 2);
    return out->length == start || gdb_remote_decode(digits, out->length - start, out->bytes + start);
}

struct error *qemu_stub_is_halted(struct qemu_stub *stub, size_t cpu, bool *out)
{
    SCOPED(text_free) struct text description = {0};
    gdb_remote_queue(&stub->remote, "qThreadExtraInfo,%s", stub->threads.items[cpu]);
    TRY(receive(stub));
    *out = add_decoded(answer(stub), &description) && strstr(text_string(&description), "[halted");
    return NULL;
}

struct error *qemu_stub_monitor(struct qemu_stub *stub, const char *command, struct text *out)
{
    if (strlen(command) > LONGEST_COMMAND)
        return error_new("a command for the monitor can have at most %d characters", LONGEST_COMMAND);
    SCOPED(text_free) struct text digits = {0};
    for (const char *letter = command; *letter; letter++)
        text_format(&digits, "%02x", (uint8_t)*letter);
    gdb_remote_queue(&stub->remote, "qRcmd,%s", text_string(&digits));
    for (unsigned count = 0; count < MOST_MONITOR_PACKETS; count++) {
        TRY(receive_within(stub, GDB_WAIT_FOR_EVER));
        if (string_equals(answer(stub), "OK"))
            return qemu_stub_synchronize(stub);
        if (*answer(stub) != 'O' || !add_decoded(answer(stub) + 1, out))
            break;
    }
    return unexpected(stub, "the monitor's output");
}
