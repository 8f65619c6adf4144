/*
 * tcptop (Network): Which TCP connections carry the most, and for which processes?
 *
 * Adds up the bytes that system calls gave to each connection and took from it, and the busiest come last. A peek is
 * not counted. Nor are a call that began before the run, sendmmsg and recvmmsg, and io_uring: tcplife has the kernel's
 * own totals.
 */
#include "parts/common.d"

inline int interval = 1; /* --interval N: report every N seconds, or with 0 only at the end */
#include "parts/periodic.d"
#include "parts/sockets.d"

self int source, sink; /* descriptors, plus 1 */

inline int TAKES_NOTHING = 0x2 | 0x2000; /* MSG_PEEK and MSG_ERRQUEUE */
inline int if_tcp[int fd] = speaks[socket_of[fd], IPPROTO_TCP] ? fd + 1 : 0;

syscall::read:entry, syscall::readv:entry, syscall::splice:entry /is_watched/ { self->source = if_tcp[arg0]; }
syscall::recvfrom:entry /is_watched && !(arg3 & TAKES_NOTHING)/               { self->source = if_tcp[arg0]; }
syscall::recvmsg:entry /is_watched && !(arg2 & TAKES_NOTHING)/                { self->source = if_tcp[arg0]; }
syscall::splice:entry /is_watched/                                            { self->sink = if_tcp[arg2]; }

syscall::write:entry, syscall::writev:entry, syscall::sendto:entry, syscall::sendmsg:entry, syscall::sendfile:entry
/is_watched/
{
    self->sink = if_tcp[arg0];
}

syscall::read:return, syscall::readv:return, syscall::splice:return, syscall::recvfrom:return, syscall::recvmsg:return,
syscall::write:return, syscall::writev:return, syscall::sendto:return, syscall::sendmsg:return, syscall::sendfile:return
/self->source || self->sink/
{
    if (arg0 > 0) {
        this->fd = (self->source ? self->source : self->sink) - 1;
        this->local = fds[this->fd].fi_laddr;
        this->port = fds[this->fd].fi_lport;
        this->remote = fds[this->fd].fi_raddr;
        this->remote_port = fds[this->fd].fi_rport;
        @bytes[pid, process_name, this->local, this->port, this->remote, this->remote_port] = sum(arg0);
        @sent[pid, process_name, this->local, this->port, this->remote, this->remote_port] = sum(self->sink ? arg0 : 0);
        @received[pid, process_name, this->local, this->port, this->remote, this->remote_port] =
            sum(self->sink ? 0 : arg0);
    }
    self->source = self->sink = 0;
}

tick-1s, END
/is_due/
{
    printf("%7s %-15s %-15s %5s %-15s %5s %12s %12s %12s\n", "PID", "PROCESS", "LOCAL", "PORT", "REMOTE", "PORT",
        "BYTES",
        "SENT", "RECEIVED");
    /* json connection: pid process local_address local_port remote_address remote_port bytes sent_bytes
     * received_bytes */
    printa("%7d %-15s %-15s %5d %-15s %5d %@12d %@12d %@12d\n", @bytes, @sent, @received);
    trunc(@bytes); trunc(@sent); trunc(@received);
}
