/* Shows a call's arguments, with what the probes copied from the process. That is not trusted. */
#include "tools/truss/arguments.h"
#include "output/escape.h"
#include "tools/truss/numbers.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <linux/netlink.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

struct argument {
    const struct call *call;
    const uint64_t *value;             /* among the call's */
    const struct part *before, *after; /* its own */
    const struct part *first;          /* the best copy of its first part, which was read */
};

/* As the call found it, if that could be read. */
static const struct part *part_of(const struct argument *argument, size_t index)
{
    const struct part *before = &argument->before[index];
    return before->state == PART_READ || argument->after[index].state != PART_READ ? before : &argument->after[index];
}

/* Copies the element of that index, or as much of it as there is. Returns whether it is whole. */
static bool take(const struct part *part, size_t index, void *to, size_t size)
{
    size_t there = part->length > index * size ? smaller(part->length - index * size, size) : 0;
    memset(to, 0, size);
    if (there)
        memcpy(to, part->bytes + index * size, there);
    return there == size;
}

#define TAKE(type, name, argument)                                                                                     \
    type name;                                                                                                         \
    take((argument)->first, 0, &(name), sizeof(name))

static void show_member(struct text *out, const char *label, const char *meaning, uint64_t value)
{
    text_add(out, label);
    show_number(out, number_style_of(meaning), value);
}

static void show_quoted(struct text *out, const char *bytes, size_t length, bool has_more)
{
    text_add(out, "\"");
    size_t plain = 0;
    for (size_t index = 0; index < length; index++) {
        /* Without its leading zeroes, an escape would run into a digit that follows it. */
        if (!bytes[index] && index + 1 < length && bytes[index + 1] >= '0' && bytes[index + 1] <= '7') {
            escape_as_source(out, bytes + plain, index - plain, '"');
            text_add(out, "\\000");
            plain = index + 1;
        }
    }
    escape_as_source(out, bytes + plain, length - plain, '"');
    text_add(out, has_more ? "\"..." : "\"");
}

static void show_string(struct text *out, const struct argument *argument)
{
    show_quoted(out, argument->first->bytes, argument->first->length, argument->first->length >= LONGEST_PATH);
}

static void show_input(struct text *out, const struct argument *argument)
{
    show_quoted(out, argument->first->bytes, argument->first->length, argument->first->length < argument->value[1]);
}

static void show_output(struct text *out, const struct argument *argument)
{
    uint64_t size = smaller((uint64_t)argument->call->result, argument->value[1]);
    show_quoted(out, argument->first->bytes, argument->first->length, argument->first->length < size);
}

static size_t count_words(const struct part *words)
{
    size_t count = 0;
    while (count < MOST_WORDS && words[count].state != PART_ABSENT)
        count++;
    return count;
}

/* After an exec, the words are read from the new program's stack. There an interpreter's name may have taken the place
 * of the first, so they are lined up by their ends, and stand in for unreadable ones only if all the others agree. */
static const struct part *words_to_fill_in(const struct argument *argument)
{
    size_t count = count_words(argument->before);
    size_t new_count = count_words(argument->after);
    if (new_count < count)
        return NULL;
    const struct part *later = argument->after + new_count - count;
    for (size_t index = new_count > count; index < count; index++) {
        const struct part *word = &argument->before[index];
        if (word->state == PART_READ &&
            (word->length != later[index].length || memcmp(word->bytes, later[index].bytes, word->length) != 0))
            return NULL;
    }
    return later;
}

static void show_words(struct text *out, const struct argument *argument)
{
    const struct part *later = words_to_fill_in(argument);
    size_t count = count_words(argument->before);
    text_add(out, "[");
    for (size_t index = 0; index < count; index++) {
        const struct part *word = &argument->before[index];
        if (word->state != PART_READ && later && (index || later == argument->after))
            word = &later[index];
        text_add(out, index ? ", " : "");
        if (index == MOST_WORDS - 1)
            text_add(out, "...");
        else if (word->state == PART_READ)
            show_quoted(out, word->bytes, word->length, word->length >= LONGEST_WORD);
        else
            text_add(out, "?");
    }
    text_add(out, "]");
}

static void show_pieces_from(struct text *out, const struct argument *argument, size_t first, uint64_t count,
                             uint64_t filled)
{
    struct iovec piece;
    size_t index = 0;
    text_add(out, "[");
    for (; take(part_of(argument, first), index, &piece, sizeof piece); index++) {
        const struct part *data = part_of(argument, first + 1 + index);
        uint64_t size = smaller(piece.iov_len, filled);
        filled -= size;
        text_add(out, index ? ", {" : "{");
        if (data->state == PART_READ)
            show_quoted(out, data->bytes, smaller(data->length, size), data->length < size);
        else
            show_pointer(out, (uintptr_t)piece.iov_base);
        show_member(out, ", ", "size", piece.iov_len);
        text_add(out, "}");
    }
    text_add(out, index >= count ? "]" : index ? ", ...]" : "...]");
}

static void show_input_pieces(struct text *out, const struct argument *argument)
{
    show_pieces_from(out, argument, 0, (uint32_t)argument->value[1], UINT64_MAX);
}

static void show_output_pieces(struct text *out, const struct argument *argument)
{
    show_pieces_from(out, argument, 0, (uint32_t)argument->value[1], argument->call->result);
}

static void show_socket_address(struct text *out, const struct part *part)
{
    union {
        sa_family_t family;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_nl link;
    } address;
    char name[INET6_ADDRSTRLEN];
    take(part, 0, &address, sizeof address);
    if (part->length < sizeof address.family) {
        text_add(out, "{}");
        return;
    }
    const char *rest = part->bytes + sizeof address.family;
    size_t left = part->length - sizeof address.family;
    show_member(out, "{", "family", address.family);
    if (address.family == AF_INET && part->length >= offsetof(struct sockaddr_in, sin_zero)) {
        text_format(out, ", %s:%u", inet_ntop(AF_INET, &address.v4.sin_addr, name, sizeof name),
                    ntohs(address.v4.sin_port));
    } else if (address.family == AF_INET6 && part->length >= offsetof(struct sockaddr_in6, sin6_scope_id)) {
        text_format(out, ", [%s", inet_ntop(AF_INET6, &address.v6.sin6_addr, name, sizeof name));
        if (address.v6.sin6_scope_id)
            text_format(out, "%%%u", address.v6.sin6_scope_id);
        text_format(out, "]:%u", ntohs(address.v6.sin6_port));
    } else if (address.family == AF_NETLINK && part->length >= sizeof address.link) {
        text_format(out, ", port=%u, groups=%#x", address.link.nl_pid, address.link.nl_groups);
    } else if (left) {
        bool is_abstract = address.family == AF_UNIX && !*rest;
        text_add(out, is_abstract ? ", @" : ", ");
        show_quoted(out, rest + is_abstract,
                    address.family == AF_UNIX && !is_abstract ? strnlen(rest, left) : left - is_abstract, false);
    }
    text_add(out, "}");
}

static void show_address(struct text *out, const struct argument *argument)
{
    show_socket_address(out, argument->first);
}

static void show_message(struct text *out, const struct argument *argument, uint64_t filled)
{
    TAKE(struct msghdr, message, argument);
    text_add(out, "{name=");
    if (part_of(argument, 1)->state == PART_READ)
        show_socket_address(out, part_of(argument, 1));
    else
        show_pointer(out, (uintptr_t)message.msg_name);
    text_add(out, ", iov=");
    show_pieces_from(out, argument, 2, message.msg_iovlen, filled);
    show_member(out, ", controllen=", "size", message.msg_controllen);
}

static void show_input_message(struct text *out, const struct argument *argument)
{
    show_message(out, argument, UINT64_MAX);
    text_add(out, "}");
}

static void show_output_message(struct text *out, const struct argument *argument)
{
    TAKE(struct msghdr, message, argument);
    show_message(out, argument, argument->call->result);
    show_member(out, ", flags=", "message-flags", message.msg_flags);
    text_add(out, "}");
}

static void show_file(struct text *out, uint64_t mode, uint64_t size)
{
    show_member(out, "{mode=", "file-mode", mode);
    show_member(out, ", size=", "size", size);
    text_add(out, ", ...}");
}

static void show_stat(struct text *out, const struct argument *argument)
{
    TAKE(struct stat, status, argument);
    show_file(out, status.st_mode, status.st_size);
}

static void show_statx(struct text *out, const struct argument *argument)
{
    const uint32_t shown = STATX_TYPE | STATX_MODE | STATX_SIZE;
    TAKE(struct statx, status, argument);
    if ((status.stx_mask & shown) == shown)
        show_file(out, status.stx_mode, status.stx_size);
    else
        text_format(out, "{mask=%#x, ...}", status.stx_mask);
}

static void show_seconds(struct text *out, const struct argument *argument, int digits, int64_t unit)
{
    int64_t time[2];
    take(argument->first, 0, time, sizeof time);
    if (time[0] >= 0 && time[1] >= 0 && time[1] < unit)
        text_format(out, "{%" PRId64 ".%0*" PRId64 " s}", time[0], digits, time[1]);
    else
        text_format(out, "{%" PRId64 ", %" PRId64 "}", time[0], time[1]);
}

static void show_timespec(struct text *out, const struct argument *argument)
{
    show_seconds(out, argument, 9, 1000000000);
}

static void show_timeval(struct text *out, const struct argument *argument)
{
    show_seconds(out, argument, 6, 1000000);
}

static void show_ints(struct text *out, const struct argument *argument)
{
    int value = 0;
    for (size_t index = 0; take(argument->first, index, &value, sizeof value); index++)
        show_member(out, index ? ", " : "[", "int", value);
    text_add(out, "]");
}

static void show_status(struct text *out, const struct argument *argument)
{
    TAKE(int, status, argument);
    if (!argument->call->result) {
        show_pointer(out, *argument->value);
        return;
    }
    if (WIFEXITED(status))
        show_member(out, "[exited with ", "int", WEXITSTATUS(status));
    else if (WIFSIGNALED(status))
        show_member(out, "[killed by ", "signal", WTERMSIG(status));
    else if (WIFSTOPPED(status))
        show_member(out, "[stopped by ", "signal", WSTOPSIG(status));
    else
        text_add(out, "[continued");
    text_add(out, "]");
}

static void show_signals(struct text *out, uint64_t set)
{
    bool is_mostly_full = __builtin_popcountll(set) > 32;
    text_add(out, is_mostly_full ? "~[" : "[");
    for (uint64_t left = is_mostly_full ? ~set : set; left; left &= left - 1) {
        show_signal(out, __builtin_ctzll(left) + 1);
        text_add(out, left & (left - 1) ? " " : "");
    }
    text_add(out, "]");
}

static void show_sigset(struct text *out, const struct argument *argument)
{
    TAKE(uint64_t, set, argument);
    show_signals(out, set);
}

/* Not the C library's. */
struct kernel_sigaction {
    uint64_t handler, flags, restorer, mask;
};

static void show_sigaction(struct text *out, const struct argument *argument)
{
    TAKE(struct kernel_sigaction, action, argument);
    show_member(out, "{handler=", "handler", action.handler);
    show_member(out, ", flags=", "action-flags", action.flags);
    text_add(out, ", mask=");
    show_signals(out, action.mask);
    text_add(out, "}");
}

static void show_limit(struct text *out, const struct argument *argument)
{
    uint64_t limit = 0;
    for (size_t index = 0; take(argument->first, index, &limit, sizeof limit); index++) {
        text_add(out, index ? ", max=" : "{cur=");
        if (limit == RLIM_INFINITY)
            text_add(out, "RLIM_INFINITY");
        else
            show_member(out, "", "size", limit);
    }
    text_add(out, "}");
}

static void show_open_how(struct text *out, const struct argument *argument)
{
    TAKE(struct open_how, how, argument);
    show_member(out, "{flags=", "open-flags", how.flags);
    show_member(out, ", mode=", "mode", how.mode);
    show_member(out, ", resolve=", "word", how.resolve);
    text_add(out, "}");
}

static void show_clone_arguments(struct text *out, const struct argument *argument)
{
    TAKE(struct clone_args, clone, argument);
    show_member(out, "{flags=", "clone-flags", clone.flags);
    show_member(out, ", exit_signal=", "signal", clone.exit_signal);
    text_add(out, ", ...}");
}

static void show_pollfds(struct text *out, const struct argument *argument)
{
    bool has_answers = argument->after->state == PART_READ && argument->call->result > 0;
    struct pollfd entry;
    size_t index = 0;
    text_add(out, "[");
    for (; take(has_answers ? argument->after : argument->first, index, &entry, sizeof entry); index++) {
        show_member(out, index ? ", {fd=" : "{fd=", "fd", entry.fd);
        show_member(out, ", events=", "poll-events", (uint16_t)entry.events);
        if (has_answers && entry.revents)
            show_member(out, ", revents=", "poll-events", (uint16_t)entry.revents);
        text_add(out, "}");
    }
    text_add(out, index < (uint32_t)argument->value[1] ? ", ...]" : "]");
}

static void show_descriptor_bits(struct text *out, const struct part *part, int count)
{
    const char *between = "";
    text_add(out, "[");
    for (int bit = 0; bit < count && (size_t)bit / 8 < part->length; bit++) {
        if (part->bytes[bit / 8] >> bit % 8 & 1) {
            show_member(out, between, "fd", bit);
            between = " ";
        }
    }
    text_add(out, count > 0 && (size_t)count > 8 * part->length ? " ...]" : "]");
}

/* The kernel leaves in the set only those that are ready. */
static void show_fdset(struct text *out, const struct argument *argument)
{
    const struct call *call = argument->call;
    if (argument->before->state == PART_READ)
        show_descriptor_bits(out, argument->before, (int)call->arguments[0]);
    else
        show_pointer(out, *argument->value);
    if (argument->after->state == PART_READ && call->result > 0) {
        text_add(out, " => ");
        show_descriptor_bits(out, argument->after, (int)call->arguments[0]);
    }
}

static size_t show_each_event(struct text *out, const struct part *part)
{
    struct epoll_event event;
    size_t index = 0;
    for (; take(part, index, &event, sizeof event); index++) {
        show_member(out, index ? ", {" : "{", "epoll-events", event.events);
        show_member(out, ", ", "word", event.data.u64);
        text_add(out, "}");
    }
    return index;
}

static void show_event(struct text *out, const struct argument *argument)
{
    if ((int)argument->call->arguments[1] == EPOLL_CTL_DEL) /* the kernel ignores it */
        show_pointer(out, *argument->value);
    else
        show_each_event(out, argument->first);
}

static void show_events(struct text *out, const struct argument *argument)
{
    text_add(out, "[");
    bool has_more = show_each_event(out, argument->first) < (uint64_t)argument->call->result;
    text_add(out, has_more ? ", ...]" : "]");
}

static const struct decoder decoders[] = {
    {"path", SHAPE_STRING, INPUT, show_string},
    {"text", SHAPE_STRING, INPUT, show_string},
    {"path-out", SHAPE_STRING, OUTPUT, show_string},
    {"argv", SHAPE_WORDS, INPUT, show_words},
    {"in", SHAPE_ARRAY, DATA, show_input, 1},
    {"out", SHAPE_ARRAY, OUTPUT, show_output, 1},
    {"iov-in", SHAPE_PIECES, DATA, show_input_pieces},
    {"iov-out", SHAPE_PIECES, OUTPUT, show_output_pieces},
    {"message-in", SHAPE_MESSAGE, DATA, show_input_message},
    {"message-out", SHAPE_MESSAGE, OUTPUT, show_output_message},
    {"address", SHAPE_ARRAY, INPUT, show_address, 1, ADDRESS_ROOM},
    {"address-out", SHAPE_ADDRESS, OUTPUT, show_address},
    {"stat", SHAPE_STRUCT, OUTPUT, show_stat, offsetof(struct stat, st_blksize)},
    {"statx", SHAPE_STRUCT, OUTPUT, show_statx, offsetof(struct statx, stx_blocks)},
    {"timespec", SHAPE_STRUCT, INPUT, show_timespec, sizeof(struct timespec)},
    {"timespec-out", SHAPE_STRUCT, OUTPUT, show_timespec, sizeof(struct timespec)},
    {"timeval", SHAPE_STRUCT, INPUT, show_timeval, sizeof(struct timeval)},
    {"int-out", SHAPE_STRUCT, OUTPUT, show_ints, sizeof(int)},
    {"fd-pair", SHAPE_STRUCT, OUTPUT, show_ints, 2 * sizeof(int)},
    {"status", SHAPE_STRUCT, OUTPUT, show_status, sizeof(int)},
    {"sigset", SHAPE_STRUCT, INPUT, show_sigset, sizeof(uint64_t)},
    {"sigset-out", SHAPE_STRUCT, OUTPUT, show_sigset, sizeof(uint64_t)},
    {"sigaction", SHAPE_STRUCT, INPUT, show_sigaction, sizeof(struct kernel_sigaction)},
    {"sigaction-out", SHAPE_STRUCT, OUTPUT, show_sigaction, sizeof(struct kernel_sigaction)},
    {"limit", SHAPE_STRUCT, INPUT, show_limit, sizeof(struct rlimit)},
    {"limit-out", SHAPE_STRUCT, OUTPUT, show_limit, sizeof(struct rlimit)},
    {"open-how", SHAPE_STRUCT, INPUT, show_open_how, sizeof(struct open_how)},
    {"clone-arguments", SHAPE_STRUCT, INPUT, show_clone_arguments, offsetof(struct clone_args, stack)},
    {"pollfds", SHAPE_ARRAY, INPUT, show_pollfds, sizeof(struct pollfd), 16},
    {"fdset", SHAPE_BITS, INPUT, show_fdset, sizeof(fd_set)},
    {"event", SHAPE_STRUCT, INPUT, show_event, sizeof(struct epoll_event)},
    {"events-out", SHAPE_ARRAY, OUTPUT, show_events, sizeof(struct epoll_event), 8},
};

const struct decoder *decoder_of(const char *meaning)
{
    for (size_t index = 0; index < COUNT_OF(decoders); index++)
        if (string_equals(decoders[index].meaning, meaning))
            return &decoders[index];
    return NULL;
}

static struct argument argument_of(const struct call *call, size_t index)
{
    static const struct part nothing[MOST_PARTS];
    const struct parameter *parameter = &call->type->parameters[index];
    struct argument argument = {
        call,
        &call->arguments[index],
        call->before && parameter->decoder->direction == INPUT ? call->before + parameter->first_before : nothing,
        call->after ? call->after + parameter->first_after : nothing,
    };
    /* A call that was under way at the attach has no copy from before. */
    if (call->start != START_SEEN && parameter->decoder->shape == SHAPE_WORDS)
        argument.after = nothing;
    argument.first = part_of(&argument, 0);
    return argument;
}

const struct part *call_path(const struct call *call, size_t index)
{
    if (!string_equals(call->type->parameters[index].kind->meaning, "path"))
        return NULL;
    const struct part *path = argument_of(call, index).first;
    return path->state == PART_READ ? path : NULL;
}

/* The meaning of some numbers depends on the argument before. NULL for one that the kernel ignores. */
static const struct number_style *style_of(const struct call *call, size_t index)
{
    const struct parameter *parameter = &call->type->parameters[index];
    const char *meaning = parameter->kind->meaning;
    int previous = index ? (int)call->arguments[index - 1] : 0;
    if (index > 2 && string_equals(call->type->parameters[1].kind->meaning, "futex")) {
        int operation = (int)call->arguments[1] & FUTEX_CMD_MASK;
        if (operation == FUTEX_WAKE || (operation == FUTEX_WAIT && index > 3))
            return NULL;
    }
    if (*meaning == 'c' && string_equals(meaning, "create-mode"))
        return previous & O_CREAT || (previous & O_TMPFILE) == O_TMPFILE ? parameter->style : NULL;
    if (*meaning == 'o' && string_equals(meaning, "option") && (previous == SOL_SOCKET || previous == IPPROTO_TCP))
        return number_style_of(previous == SOL_SOCKET ? "socket-option" : "tcp-option");
    if (*meaning == 'w' && index == 2 && string_equals(call->type->name, "fcntl")) {
        if (previous == F_GETFD || previous == F_GETFL)
            return NULL;
        if (previous == F_SETFL || previous == F_DUPFD || previous == F_DUPFD_CLOEXEC)
            return number_style_of(previous == F_SETFL ? "fd-flags" : "int");
    }
    return parameter->style;
}

bool call_show_argument(struct text *out, const struct call *call, size_t index)
{
    const struct decoder *decoder = call->type->parameters[index].decoder;
    if (decoder) {
        const struct argument argument = argument_of(call, index);
        bool has_later_words = decoder->shape == SHAPE_WORDS && argument.before[1].state == PART_READ;
        if (argument.first->state == PART_READ || has_later_words) {
            decoder->show(out, &argument);
            return true;
        }
    }
    const struct number_style *style = style_of(call, index);
    if (style)
        show_number(out, style, call->arguments[index]);
    return style;
}
