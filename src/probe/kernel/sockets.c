/* The kernel tells of a packet's arrival before it looks for the packet's socket, and its own table of connections has
 * a secret hash. So connections are noted here whenever they show themselves. */
#include "probe/kernel/sockets.h"

#include "probe/kernel/calls.h"

enum { FAMILY_IPV6 = 10, MOST_ADDRESSES = 16384, LOOPBACK = 8, FILE_KIND = 0170000, SOCKET_FILE = 0140000 };
enum { SOCKET_IS_DEAD = 1 };

#define COMMON(socket, member) ((socket) + RT_OFFSET(sock_common, member))
#define MAPPED_IPV4 UINT64_C(0xffff0000) /* the second half of ::ffff:0.0.0.0 */

RT_INLINE u64 ipv6_digest(u64 address)
{
    return note_key(kernel_word(address), kernel_word(address + 8));
}

RT_INLINE u64 network_of(u64 device)
{
    return kernel_word(device + RT_OFFSET(net_device, nd_net));
}

/* Ports are as a received TCP header has them. */
RT_INLINE u64 connection_key(u64 remote, u64 local, u64 ports)
{
    return note_key(note_key(note_key(NOTE_CONNECTION, remote), local), ports);
}

RT_INLINE u64 key_of_socket(u64 socket)
{
    u64 ports = kernel_short(COMMON(socket, skc_dport)) | kernel_short(socket + RT_OFFSET(inet_sock, inet_sport)) << 16;
    u64 remote = COMMON(socket, skc_v6_daddr);
    if (kernel_short(COMMON(socket, skc_family)) == FAMILY_IPV6 &&
        (kernel_word(remote) || kernel_int(remote + 8) != MAPPED_IPV4))
        return connection_key(ipv6_digest(remote), ipv6_digest(COMMON(socket, skc_v6_rcv_saddr)), ports);
    return connection_key(kernel_int(COMMON(socket, skc_daddr)), kernel_int(COMMON(socket, skc_rcv_saddr)), ports);
}

RT_INLINE void note_connection(u64 socket)
{
    if (is_whole_socket(socket, PROTOCOL_TCP) && socket_state(socket) != TCP_LISTEN)
        note_words(rt_make_note(key_of_socket(socket)))[0] = socket;
}

/* On a tracepoint whose first argument is a socket. */
int rt_on_socket_seen(const u64 *arguments)
{
    note_connection(arguments[0]);
    return 0;
}

/* net_dev_queue(packet) */
int rt_on_sender_seen(const u64 *arguments)
{
    note_connection(kernel_word(arguments[0] + RT_OFFSET(sk_buff, sk)));
    return 0;
}

/* A macvlan device gets its packets through the one below, which may be in another network namespace. */
u64 rt_find_connection(u64 network, u64 transport, u64 device)
{
    u64 ports = kernel_int(transport);
    u64 key = ip_version(network) == 4
                  ? connection_key(kernel_int(network + IPV4_SOURCE), kernel_int(network + IPV4_DESTINATION), ports)
                  : connection_key(ipv6_digest(network + IPV6_SOURCE), ipv6_digest(network + IPV6_DESTINATION), ports);
    u64 socket = note_words(rt_find_note(key))[0];
    if (!is_whole_socket(socket, PROTOCOL_TCP) || socket_state(socket) == TCP_CLOSED || key_of_socket(socket) != key)
        return 0;
    bool is_reachable =
        kernel_word(COMMON(socket, skc_net)) == network_of(device) || device_kinds(device) & DEVICE_MACVLAN_PORT;
    return is_reachable ? socket : 0;
}

struct address_search {
    u64 devices, device; /* the head of a namespace's list, and a link in it */
    u64 head, address;   /* the same for that device's addresses */
    u64 version, wanted, is_found;
};

RT_INLINE bool take_next_device(struct address_search *state)
{
    state->device = kernel_word(state->device);
    u64 device = state->device - RT_OFFSET(net_device, dev_list);
    if (state->version == 4) {
        state->address =
            kernel_word(kernel_word(device + RT_OFFSET(net_device, ip_ptr)) + RT_OFFSET(in_device, ifa_list));
    } else {
        state->head = kernel_word(device + RT_OFFSET(net_device, ip6_ptr)) + RT_OFFSET(inet6_dev, addr_list);
        state->address = kernel_word(state->head);
    }
    return state->device && state->device != state->devices;
}

RT_LOOP(try_address, struct address_search)
{
    u64 address = state->address;
    if (!address || address == state->head)
        return take_next_device(state);
    if (state->version == 4) {
        state->is_found = kernel_int(address + RT_OFFSET(in_ifaddr, ifa_local)) == state->wanted;
        state->address = kernel_word(address + RT_OFFSET(in_ifaddr, ifa_next));
    } else {
        u64 entry = address - RT_OFFSET(inet6_ifaddr, if_list);
        state->is_found = ipv6_digest(entry + RT_OFFSET(inet6_ifaddr, addr)) == state->wanted;
        state->address = kernel_word(address);
    }
    return !state->is_found;
}

/* Whether any device of the namespace has the packet's destination as its address. The answer is noted until the
 * namespace's addresses change. */
u64 rt_is_for_host(u64 scratch, u64 network, u64 device)
{
    enum { UNKNOWN, IS_NOT, IS };
    if (kernel_int(device + RT_OFFSET(net_device, flags)) & LOOPBACK || device_kinds(device) & DEVICE_MACVLAN_PORT)
        return true;
    u64 net = network_of(device);
    u64 version = ip_version(network);
    u64 wanted = version == 4 ? kernel_int(network + IPV4_DESTINATION) : ipv6_digest(network + IPV6_DESTINATION);
    u64 changes = kernel_int(net + (version == 4 ? RT_OFFSET(net, ipv4) + RT_OFFSET(netns_ipv4, dev_addr_genid)
                                                 : RT_OFFSET(net, ipv6) + RT_OFFSET(netns_ipv6, dev_addr_genid)));
    u64 key =
        note_key(note_key(note_key(NOTE_ADDRESS, kernel_word(net + RT_OFFSET(net, net_cookie))), changes), wanted);
    u64 answer = note_words(rt_find_note(key))[0];
    if (answer != UNKNOWN)
        return answer == IS;
    struct address_search *state = rt_loop_state(scratch);
    u64 devices = net + RT_OFFSET(net, dev_base_head);
    *state = (struct address_search){devices, devices, .version = version, .wanted = wanted};
    rt_repeat(MOST_ADDRESSES, try_address, state);
    note_words(rt_make_note(key))[0] = state->is_found ? IS : IS_NOT;
    return state->is_found;
}

RT_INLINE u64 file_of(u32 descriptor)
{
    u64 table = kernel_word(kernel_word(helper_task() + RT_OFFSET(task_struct, files)) + RT_OFFSET(files_struct, fdt));
    if (descriptor >= kernel_int(table + RT_OFFSET(fdtable, max_fds)))
        return 0;
    return kernel_word(kernel_word(table + RT_OFFSET(fdtable, fd)) + sizeof(u64) * descriptor);
}

RT_INLINE u64 inode_of(u64 file)
{
    return kernel_word(file + RT_OFFSET(file, f_inode));
}

/* A socket belongs to no process in Linux. For cs_pid, this notes on sys_enter which one used it last. */
int rt_on_socket_use(const u64 *arguments)
{
    const struct rt_listed_call *call = listed_call(arguments[1]);
    u64 file = call ? file_of(call_operand(arguments[0], call->handle)) : 0;
    if (!file || (kernel_short(inode_of(file) + RT_OFFSET(inode, i_mode)) & FILE_KIND) != SOCKET_FILE)
        return 0;
    u64 socket = kernel_word(kernel_word(file + RT_OFFSET(file, private_data)) + RT_OFFSET(socket, sk));
    u64 scratch = socket ? rt_claim(0, 0) : 0;
    if (!scratch)
        return 0;
    u64 process = rt_pid(scratch);
    u64 *words = note_words(rt_make_note(note_key(NOTE_SOCKET_USER, socket)));
    words[0] = process;
    words[1] = kernel_word(inode_of(file) + RT_OFFSET(inode, i_ino));
    rt_release_scratch(rt_scratch(scratch));
    return 0;
}

/* The note may be of an earlier socket at that address. A socket has no file before accept(), nor after close(). */
u64 rt_socket_user(__attribute__((unused)) u64 scratch, u64 socket)
{
    const u64 *words = note_words(rt_find_note(note_key(NOTE_SOCKET_USER, socket)));
    u64 file = kernel_word(kernel_word(socket + RT_OFFSET(sock, sk_socket)) + RT_OFFSET(socket, file));
    if (file)
        return kernel_word(inode_of(file) + RT_OFFSET(inode, i_ino)) == words[1] ? words[0] : 0;
    bool is_accepted =
        kernel_word(socket + RT_OFFSET(sock, sk_socket)) || kernel_word(COMMON(socket, skc_flags)) & SOCKET_IS_DEAD;
    return is_accepted ? words[0] : 0;
}
