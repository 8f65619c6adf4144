inline struct sock *socket_of[int fd] = __file_socket[__file[fd]];
inline int speaks[struct sock *S, int protocol] = __is_internet[S] && S->sk_protocol == protocol;
