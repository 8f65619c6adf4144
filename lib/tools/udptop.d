/*
 * udptop (Network): Who sends and receives UDP, and to and from where?
 *
 * Adds up datagrams and their data as they pass an interface, and the busiest come last. One that is received counts
 * even if nobody reads it. With offload, one may stand for several on the wire. A socket from before the run has a
 * process, or is a target's, only once that has used it.
 */
#pragma D option dynvarsize=16m
#include "parts/common.d"

inline int interval = 1; /* --interval N: report every N seconds, or with 0 only at the end */
#include "parts/periodic.d"
#include "parts/owner.d"
#include "parts/sockets.d"

/* A datagram arrives with no socket, so that is found by its network namespace and its port. */
struct owner user_of[struct sock *];
struct sock *bound_to[struct net *, uint16_t];
self struct sock *socket;
this struct sock *socket;

inline struct net *network_of[uintptr_t packet] = ((struct sk_buff *)packet)->dev->nd_net.net;

/* A new socket may have the address of an old one. */
syscall::socket:return
/!errno/
{
    user_of[socket_of[arg0]] = 0;
}

syscall::read:entry, syscall::readv:entry, syscall::recv*:entry, syscall::write:entry, syscall::writev:entry,
syscall::send*:entry, syscall::bind:entry, syscall::connect:entry
/is_watched && speaks[this->socket = socket_of[arg0], IPPROTO_UDP]/
{
    user_of[this->socket] = xlate < struct owner > (curthread);
    bound_to[this->socket->__sk_common.skc_net.net, this->socket->__sk_common.skc_num] = this->socket;
    if (probefunc == "bind" || probefunc == "connect")
        self->socket = this->socket;
}

syscall::bind:return, syscall::connect:return
/self->socket != NULL/
{
    bound_to[self->socket->__sk_common.skc_net.net, self->socket->__sk_common.skc_num] = self->socket;
    self->socket = NULL;
}

udp:::send
{
    this->owner = user_of[(struct sock *)args[1]->cs_addr];
    if (this->owner.is_known)
        bound_to[network_of[args[0]->pkt_addr], args[3]->udps_lport] = (struct sock *)args[1]->cs_addr;
}

udp:::receive
{
    this->socket = bound_to[network_of[args[0]->pkt_addr], args[3]->udps_lport];
    if (this->socket != NULL && this->socket->__sk_common.skc_num != args[3]->udps_lport)
        this->socket = NULL;
    this->owner = user_of[this->socket];
}

udp:::send, udp:::receive
/owner_is_watched/
{
    this->remote = args[3]->udps_raddr;
    this->way = probename == "send" ? "sent" : "received";
    @bytes[owner_pid, owner_name, args[3]->udps_lport, this->remote, args[3]->udps_rport, this->way] =
        sum(args[4]->udp_length - 8);
    @datagrams[owner_pid, owner_name, args[3]->udps_lport, this->remote, args[3]->udps_rport, this->way] = count();
}

tick-1s, END
/is_due/
{
    printf("%7s %-15s %5s %-15s %5s %-8s %12s %10s\n", "PID", "PROCESS", "PORT", "REMOTE", "PORT", "WAY", "BYTES",
        "DATAGRAMS");
    /* json flow: pid? process? local_port remote_address remote_port direction bytes datagrams */
    printa("%7d %-15s %5d %-15s %5d %-8s %@12d %@10d\n", @bytes, @datagrams);
    trunc(@bytes); trunc(@datagrams);
}
