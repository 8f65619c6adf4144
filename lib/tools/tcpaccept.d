/*
 * tcpaccept (Network): Which TCP connections are accepted, and by whom?
 *
 * Shows each as accept returns it, and each accept that fails, unless only because nothing was waiting or a signal
 * came. What io_uring accepts is not seen: tcpstates shows every handshake.
 */
#include "parts/common.d"
#include "parts/clock.d"
#include "parts/sockets.d"

self int listener; /* plus 1 */

BEGIN
{
    printf("%8s %7s %-15s %-15s %5s %-15s %5s %s\n", "TIME(ms)", "PID", "PROCESS", "LOCAL", "PORT", "REMOTE",
        "PORT", "ERROR");
}

syscall::accept*:entry
/is_watched/
{
    self->listener = arg0 + 1;
}

/* This needs no entry, since a server may have been waiting since before the run. */
syscall::accept*:return
/is_watched && errno != EAGAIN && errno != EINTR && errno < 512 &&
 speaks[socket_of[this->fd = errno ? self->listener - 1 : arg0], IPPROTO_TCP]/
{
    /* json accept: time_ms pid process local_address local_port remote_address? remote_port? error? */
    printf("%8d %7d %-15s %-15s %5d %-15s %5d %s\n", time_ms, pid, process_name, fds[this->fd].fi_laddr,
        fds[this->fd].fi_lport, errno ? "-" : fds[this->fd].fi_raddr, errno ? -1 : fds[this->fd].fi_rport, call_error);
}

syscall::accept*:return
{
    self->listener = 0;
}
