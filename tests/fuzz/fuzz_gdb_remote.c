/* All that a stub sends, through a session with each kind of request. Each line is made a packet, unless the input
 * starts as packets do. */
#include "fuzz.h"

#include "target/kernel/stopped/qemu_stub.h"

#include <string.h>
#include <sys/socket.h>

static void frame_lines(const uint8_t *bytes, size_t size, struct text *out)
{
    uint8_t sum = 0;
    text_add(out, "+$");
    for (size_t index = 0; index < size; index++) {
        if (bytes[index] == '\n')
            text_format(out, "#%02x+$", sum);
        else
            text_append(out, &bytes[index], 1);
        sum = bytes[index] == '\n' ? 0 : sum + bytes[index];
    }
}

static void converse(struct qemu_stub *stub)
{
    struct stopped_machine *machine = qemu_stub_machine(stub);
    SCOPED(text_free) struct text output = {0};
    struct guest_stop stop = {0};
    uint8_t memory[600];
    MUST_HOLD(machine->cpu_count > 0);
    is_refused(machine->read_cpu(machine, 0, &(struct kernel_cpu){0}));
    is_refused(machine->read_physical(machine, 8, memory, 8));
    is_refused(machine->read_physical(machine, 8, memory, sizeof memory));
    is_refused(qemu_stub_set_trap(stub, (struct guest_trap){8, 8}, true));
    is_refused(qemu_stub_step(stub, machine->cpu_count - 1, -1, &stop));
    MUST_HOLD(stop.cpu < machine->cpu_count);
    is_refused(qemu_stub_is_halted(stub, stop.cpu, &(bool){false}));
    is_refused(qemu_stub_continue(stub, -1, &stop));
    MUST_HOLD(stop.cpu < machine->cpu_count);
    is_refused(qemu_stub_monitor(stub, "info status", &output));
    is_refused(qemu_stub_detach(stub));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int ends[2];
    MUST_HOLD(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    SCOPED(descriptor_close) int peer = ends[1];
    SCOPED(text_free) struct text sent = {0};
    if (size && *bytes == '+')
        text_append(&sent, bytes, size);
    else
        frame_lines(bytes, size, &sent);
    MUST_SUCCEED(file_write(peer, "the socket", sent.bytes, sent.length));
    shutdown(peer, SHUT_WR);
    struct qemu_stub *stub = NULL;
    if (!is_refused(qemu_stub_attach(ends[0], "the input", -1, &stub)))
        converse(stub);
    return 0;
}
