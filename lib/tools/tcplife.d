/*
 * tcplife (Network): How long does each TCP connection last, and how much does it carry?
 *
 * Shows each connection as it closes, with the data of its whole life, each byte once. One that was opened before the
 * run has -1 for its time. An attempt that never connects is left out: tcpconnect shows those.
 */
#include "parts/common.d"
#include "parts/clock.d"

inline string unfinished_things = "connections";
#include "parts/unfinished.d"
#include "parts/owner.d"
#include "parts/sockets.d"
#include "parts/connections.d"

uint64_t opened[struct sock *];
int is_counted[struct sock *];

inline struct tcp_sock *counters = (struct tcp_sock *)this->socket;
/* The kernel counts the peer's FIN as a byte. */
inline int has_had_fin = this->socket->__sk_common.skc_flags >> sock_flags`SOCK_DONE & 1;

BEGIN
{
    printf("%8s %7s %-15s %-15s %5s %-15s %5s %10s %10s %s\n", "TIME(ms)", "PID", "PROCESS", "LOCAL", "PORT", "REMOTE",
        "PORT", "SENT", "RECEIVED", "LASTED(ms)");
}

tcp:::state-change
/this->is_new/
{
    opened[this->socket] = timestamp;
    is_counted[this->socket] = owner_is_watched;
    unfinished += owner_is_watched;
}

tcp:::state-change
/args[3]->tcps_state == TCP_STATE_CLOSED/
{
    if (owner_is_watched && args[5]->tcps_state != TCP_STATE_LISTEN && args[5]->tcps_state != TCP_STATE_SYN_SENT) {
        /* json connection: time_ms pid? process? local_address local_port remote_address remote_port
         * sent_bytes received_bytes lasted_ms? */
        printf("%8d %7d %-15s %-15s %5d %-15s %5d %10d %10d %d\n", time_ms, owner_pid, owner_name, args[3]->tcps_laddr,
            args[3]->tcps_lport, args[3]->tcps_raddr, args[3]->tcps_rport,
            counters->bytes_sent - counters->bytes_retrans,
            counters->bytes_received - (has_had_fin && counters->bytes_received),
            opened[this->socket] ? (int64_t)(timestamp - opened[this->socket]) / 1000000 : -1);
    }
    unfinished -= is_counted[this->socket];
    opened[this->socket] = is_counted[this->socket] = 0;
}
