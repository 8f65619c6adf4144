#pragma D option dynvarsize=16m

/* A connection belongs to the watched process that used it last. Until it is accepted, it belongs to the listener's. */
struct owner user_of[struct sock *], listener_of[uint64_t];
struct owner held_at_start[uint64_t]; /* by the socket's inode; fathom run fills this in from /proc */
this struct sock *socket;
this int is_new;

inline int state_of[struct sock *S] = S->__sk_common.skc_state;
inline uint64_t inode_of[struct sock *S] =
    S->sk_socket != NULL ? ((struct socket_alloc *)S->sk_socket)->vfs_inode.i_ino : 0;
inline uint64_t port_of[struct sock *S] =
    (uint64_t)S->__sk_common.skc_net.net->ns.inum << 16 | ((struct inet_sock *)S)->inet_sport;

syscall::read:entry, syscall::readv:entry, syscall::recv*:entry, syscall::write:entry, syscall::writev:entry,
syscall::send*:entry, syscall::splice:entry, syscall::shutdown:entry, syscall::close:entry, syscall::accept*:entry
/is_watched && speaks[this->socket = socket_of[arg0], IPPROTO_TCP] && state_of[this->socket] != TCP_STATE_CLOSED/
{
    /* A child that closes what it inherited has not used it. */
    if (probefunc != "close" || !user_of[this->socket].is_known)
        user_of[this->socket] = xlate < struct owner > (curthread);
    if (state_of[this->socket] == TCP_STATE_LISTEN && probefunc != "close")
        listener_of[port_of[this->socket]] = xlate < struct owner > (curthread);
}

syscall::listen:entry
/is_watched/
{
    self->listener = socket_of[arg0];
}

syscall::listen:return
/self->listener != NULL/
{
    if (!errno && speaks[self->listener, IPPROTO_TCP])
        listener_of[port_of[self->listener]] = xlate < struct owner > (curthread);
    self->listener = NULL;
}

syscall::accept*:return
/speaks[this->socket = socket_of[arg0], IPPROTO_TCP]/
{
    if (is_watched && state_of[this->socket] != TCP_STATE_CLOSED)
        user_of[this->socket] = xlate < struct owner > (curthread);
    else
        user_of[this->socket] = 0;
}

tcp:::state-change, tcp:::retransmit
/!user_of[this->socket = (struct sock *)args[1]->cs_addr].is_known && held_at_start[inode_of[this->socket]].is_known &&
 args[3]->tcps_state != TCP_STATE_SYN_RECEIVED/
{
    user_of[this->socket] = held_at_start[inode_of[this->socket]];
    held_at_start[inode_of[this->socket]] = 0;
}

/* The clauses that follow have this->socket, this->is_new and this->owner. */
tcp:::state-change
{
    this->socket = (struct sock *)args[1]->cs_addr;
    this->is_new = args[3]->tcps_state == TCP_STATE_SYN_SENT ||
                   args[3]->tcps_state == TCP_STATE_SYN_RECEIVED && args[5]->tcps_state == TCP_STATE_LISTEN;
    if (args[3]->tcps_state == TCP_STATE_SYN_SENT || args[3]->tcps_state == TCP_STATE_LISTEN) {
        if (is_watched)
            user_of[this->socket] = xlate < struct owner > (curthread);
        else
            user_of[this->socket] = 0;
    } else if (this->is_new) {
        user_of[this->socket] = 0;
        if (listener_of[port_of[this->socket]].is_known)
            user_of[this->socket] = listener_of[port_of[this->socket]];
    }
    this->owner = user_of[this->socket];
    if (args[3]->tcps_state == TCP_STATE_CLOSED) {
        user_of[this->socket] = 0;
        if (args[5]->tcps_state == TCP_STATE_LISTEN)
            listener_of[port_of[this->socket]] = 0;
    }
}
