/*
 * tcpconnect (Network): Which TCP connections are attempted, and what comes of each?
 *
 * Shows each attempt once its result is known: connected, an error, or abandoned if the process gave up. One that gets
 * no answer also has a line, unanswered, each time that its SYN is sent again.
 */
#include "parts/common.d"
#include "parts/clock.d"

inline int failed_only = 0; /* --failed: leave out those that connect */
inline string unfinished_things = "attempts";
#include "parts/unfinished.d"
#include "parts/owner.d"
#include "parts/sockets.d"

struct owner caller_of[uintptr_t];
uint64_t started[uintptr_t];
this uintptr_t socket;
self uintptr_t socket, address; /* during connect() */
self int is_under_way;

inline int SS_UNCONNECTED = 1;

BEGIN
{
    printf("%8s %7s %-15s %-15s %5s %-15s %5s %9s %s\n", "TIME(ms)", "PID", "PROCESS", "LOCAL", "PORT", "REMOTE",
        "PORT",
        "TOOK(us)", "RESULT");
}

syscall::connect:entry
/is_watched && speaks[socket_of[arg0], IPPROTO_TCP] && socket_of[arg0]->sk_socket->state == SS_UNCONNECTED/
{
    self->socket = (uintptr_t)socket_of[arg0];
    self->address = arg1;
}

tcp:::connect-request
/is_watched/
{
    caller_of[args[1]->cs_addr] = xlate < struct owner > (curthread);
    started[args[1]->cs_addr] = timestamp;
    unfinished++;
    self->is_under_way = self->socket != 0;
}

tcp:::state-change, tcp:::retransmit
/started[args[1]->cs_addr] && (probename == "retransmit" || args[3]->tcps_state == TCP_STATE_ESTABLISHED ||
                               args[3]->tcps_state == TCP_STATE_CLOSED)/
{
    this->socket = args[1]->cs_addr;
    this->error = ((struct sock *)this->socket)->sk_err;
    this->owner = caller_of[this->socket];
    this->result = probename == "retransmit" ? "unanswered" : args[3]->tcps_state ==
    TCP_STATE_ESTABLISHED ? "connected" :
                   this->error ? errno_name[this->error] : "abandoned";
    /* One that the kernel gives up within connect(), as for want of a port, gets its error at the return. */
    if (this->result == "abandoned" && self->socket == this->socket) {
        self->is_under_way = 0;
    } else if (this->result != "connected" || !failed_only) {
        /* json connect: time_ms pid process local_address? local_port? remote_address remote_port took_us result */
        printf("%8d %7d %-15s %-15s %5d %-15s %5d %9d %s\n", time_ms, owner_pid, owner_name, args[3]->tcps_laddr,
            args[3]->tcps_lport, args[3]->tcps_raddr, args[3]->tcps_rport, (timestamp - started[this->socket]) / 1000,
            this->result);
    }
    if (this->result != "unanswered") {
        caller_of[this->socket] = 0;
        started[this->socket] = 0;
        unfinished--;
    }
}

/* What failed before a SYN was sent, as for want of a route. */
syscall::connect:return
/self->socket && !self->is_under_way && errno && cancopyin(self->address)/
{
    this->is_v6 = *(userland uint16_t *)self->address == AF_INET6;
    printf("%8d %7d %-15s %-15s %5d %-15s %5d %9d %s\n", time_ms, pid, process_name, "-", -1,
        this->is_v6 ? inet_ntoa6(copyin(self->address + 8, 16)) : inet_ntoa(copyin(self->address + 4, 4)),
        ntohs(*(userland uint16_t *)(self->address + 2)), 0, call_error);
}

syscall::connect:return
{
    self->socket = self->address = self->is_under_way = 0;
}
