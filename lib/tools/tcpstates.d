/*
 * tcpstates (Network): Through which states do TCP connections go, and how long do they stay in each?
 *
 * Shows each change, with the time spent in the old state, or -1 if that is not known. A connection has no local port
 * yet as it enters syn-sent, and one that enters TIME-WAIT is shown as closed. A connection to a listener from before
 * the run has a process only once that has called accept.
 */
#include "parts/common.d"
#include "parts/clock.d"
#include "parts/owner.d"
#include "parts/sockets.d"
#include "parts/connections.d"

uint64_t changed[struct sock *];

inline string state_name[int state] = substr(tcp_state_string[state], strlen("state-"));

BEGIN
{
    printf("%8s %7s %-15s %-15s %5s %-15s %5s %-12s %-12s %s\n", "TIME(ms)", "PID", "PROCESS", "LOCAL", "PORT",
        "REMOTE",
        "PORT", "FROM", "TO", "AFTER(us)");
}

/* A socket that has just been copied from its listener has no addresses of its own yet. */
tcp:::state-change
/owner_is_watched && args[3]->tcps_state != TCP_STATE_SYN_RECEIVED/
{
    /* json change: time_ms pid? process? local_address local_port remote_address remote_port from to after_us? */
    printf("%8d %7d %-15s %-15s %5d %-15s %5d %-12s %-12s %d\n", time_ms, owner_pid, owner_name, args[3]->tcps_laddr,
        args[3]->tcps_lport, args[3]->tcps_raddr, args[3]->tcps_rport, state_name[args[5]->tcps_state],
        state_name[args[3]->tcps_state], changed[this->socket] ? (int64_t)(timestamp - changed[this->socket]) / 1000 :
        -1);
}

tcp:::state-change
{
    changed[this->socket] = args[3]->tcps_state == TCP_STATE_CLOSED ? 0 : timestamp;
}
