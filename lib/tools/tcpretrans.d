/*
 * tcpretrans (Network): Which TCP connections have to send again?
 *
 * Shows each segment that is sent again, with the process whose connection it is, though a timer does the sending. A
 * listener's repeats of its SYN-ACK are not shown.
 */
#include "parts/common.d"
#include "parts/clock.d"
#include "parts/owner.d"
#include "parts/sockets.d"
#include "parts/connections.d"

BEGIN
{
    printf("%8s %7s %-15s %-15s %5s %-15s %5s %-12s %s\n", "TIME(ms)", "PID", "PROCESS", "LOCAL", "PORT", "REMOTE",
        "PORT",
        "STATE", "UNACKNOWLEDGED");
}

tcp:::retransmit
{
    this->owner = user_of[(struct sock *)args[1]->cs_addr];
}

tcp:::retransmit
/owner_is_watched/
{
    /* json retransmit: time_ms pid? process? local_address local_port remote_address remote_port state
     * unacknowledged_bytes */
    printf("%8d %7d %-15s %-15s %5d %-15s %5d %-12s %d\n", time_ms, owner_pid, owner_name, args[3]->tcps_laddr,
        args[3]->tcps_lport, args[3]->tcps_raddr, args[3]->tcps_rport,
        substr(tcp_state_string[args[3]->tcps_state], strlen("state-")), args[3]->tcps_snxt - args[3]->tcps_suna);
}
