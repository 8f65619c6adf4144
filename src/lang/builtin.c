#include "lang/builtin.h"

#include "base/text.h"

#define COPIES_IN .faults = true, .needs = NEED_USER_MEMORY | NEED_ALLOCA
#define COPIES_OUT .faults = true, .destructive = true, .needs = NEED_USER_WRITES
#define WALKS .needs = NEED_USER_STACK | NEED_USER_MAPPINGS | NEED_WHOLE_TABLES
#define SIGNALS .faults = true, .destructive = true, .needs = NEED_SIGNALS
#define OPTIONAL(value) .last_is_optional = true, .fallback = (value)

static const char no_streams[] = "Linux has no STREAMS";

static const struct subroutine subroutines[] = {
    {"strlen", "rt_strlen", VALUE_UINT64, {VALUE_STRING}},
    {"strjoin", "rt_strjoin", VALUE_STRING, {VALUE_STRING, VALUE_STRING}},
    {"substr", "rt_substr", VALUE_STRING, {VALUE_STRING, VALUE_INT, VALUE_INT}, OPTIONAL(INT32_MAX)},
    {"index", "rt_index", VALUE_INT, {VALUE_STRING, VALUE_STRING, VALUE_INT}, OPTIONAL(0)},
    {"rindex", "rt_rindex", VALUE_INT, {VALUE_STRING, VALUE_STRING, VALUE_INT}, OPTIONAL(INT32_MAX)},
    {"strchr", "rt_strchr", VALUE_STRING, {VALUE_STRING, VALUE_INT}, .nullable = true},
    {"strrchr", "rt_strrchr", VALUE_STRING, {VALUE_STRING, VALUE_INT}, .nullable = true},
    {"strstr", "rt_strstr", VALUE_STRING, {VALUE_STRING, VALUE_STRING}, .nullable = true},
    {"strtok",
     "rt_strtok",
     VALUE_STRING,
     {VALUE_STRING_OR_NULL, VALUE_STRING},
     .nullable = true,
     .faults = true,
     .needs = NEED_TOKENIZER},
    {"toupper", "rt_toupper", VALUE_STRING, {VALUE_STRING}},
    {"tolower", "rt_tolower", VALUE_STRING, {VALUE_STRING}},
    {"json", "rt_json", VALUE_STRING, {VALUE_STRING, VALUE_STRING}, .nullable = true},

    {"basename", "rt_basename", VALUE_STRING, {VALUE_STRING}},
    {"dirname", "rt_dirname", VALUE_STRING, {VALUE_STRING}},
    {"cleanpath", "rt_cleanpath", VALUE_STRING, {VALUE_STRING}},
    {"d_path", "rt_d_path", VALUE_STRING, {VALUE_POINTER}, .faults = true},
    {"d_mountpoint", "rt_d_mountpoint", VALUE_STRING, {VALUE_POINTER}, .faults = true},
    {"d_execargs", "rt_d_execargs", VALUE_STRING, {VALUE_POINTER}, .faults = true},

    {"lltostr", "rt_lltostr", VALUE_STRING, {VALUE_INT64, VALUE_INT}, OPTIONAL(10), .faults = true},
    {"strtoll", "rt_strtoll", VALUE_INT64, {VALUE_STRING, VALUE_INT}, OPTIONAL(10), .faults = true},
    {"rand", "rt_rand", VALUE_INT},
    {"getmajor", "rt_getmajor", VALUE_UNSIGNED, {VALUE_UNSIGNED}},
    {"getminor", "rt_getminor", VALUE_UNSIGNED, {VALUE_UNSIGNED}},
    {"htons", "rt_swap16", VALUE_UINT16, {VALUE_UINT16}},
    {"ntohs", "rt_swap16", VALUE_UINT16, {VALUE_UINT16}},
    {"htonl", "rt_swap32", VALUE_UNSIGNED, {VALUE_UNSIGNED}},
    {"ntohl", "rt_swap32", VALUE_UNSIGNED, {VALUE_UNSIGNED}},
    {"htonll", "rt_swap64", VALUE_UINT64, {VALUE_UINT64}},
    {"ntohll", "rt_swap64", VALUE_UINT64, {VALUE_UINT64}},

    {"inet_ntoa", "rt_inet_ntoa", VALUE_STRING, {VALUE_POINTER}, .faults = true, .string_size = 16},
    {"inet_ntoa6",
     "rt_inet_ntoa6",
     VALUE_STRING,
     {VALUE_IPV6, VALUE_INT},
     OPTIONAL(0),
     .faults = true,
     .string_size = 46},
    {"inet_ntop", "rt_inet_ntop", VALUE_STRING, {VALUE_INT, VALUE_POINTER}, .faults = true, .string_size = 46},
    {"link_ntop", "rt_link_ntop", VALUE_STRING, {VALUE_INT, VALUE_POINTER}, .faults = true, .string_size = 60},

    {"alloca", "rt_alloca", VALUE_POINTER, {VALUE_UINT64}, .faults = true, .needs = NEED_ALLOCA},
    {"bcopy", "rt_bcopy", VALUE_NONE, {VALUE_SOURCE, VALUE_POINTER, VALUE_UINT64}, .faults = true},
    {"copyin", "rt_copyin", VALUE_POINTER, {VALUE_ADDRESS, VALUE_UINT64}, COPIES_IN},
    {"cancopyin", "rt_cancopyin", VALUE_INT, {VALUE_ADDRESS}, COPIES_IN},
    {"copyinto", "rt_copyinto", VALUE_NONE, {VALUE_ADDRESS, VALUE_UINT64, VALUE_POINTER}, COPIES_IN},
    {"copyinstr",
     "rt_copyinstr",
     VALUE_STRING,
     {VALUE_ADDRESS, VALUE_UINT64},
     OPTIONAL(-1),
     .faults = true,
     .needs = NEED_USER_MEMORY},
    {"copyout", "rt_copyout", VALUE_NONE, {VALUE_SOURCE, VALUE_ADDRESS, VALUE_UINT64}, COPIES_OUT},
    {"copyoutstr", "rt_copyoutstr", VALUE_NONE, {VALUE_STRING, VALUE_ADDRESS, VALUE_UINT64}, COPIES_OUT},

    {"progenyof", "rt_progenyof", VALUE_INT, {VALUE_INT}},
    {"task_pid", "rt_task_pid", VALUE_INT, {VALUE_POINTER}},
    {"task_watched", "rt_task_watched", VALUE_INT, {VALUE_POINTER}, .needs = NEED_TARGETS},
    {"task_tid", "rt_task_tid", VALUE_INT, {VALUE_POINTER}},
    {"per_cpu", "rt_per_cpu", VALUE_SAME, {VALUE_POINTER}, .faults = true},
    {"raise", "rt_raise", VALUE_NONE, {VALUE_INT}, SIGNALS},
    {"stop", "rt_stop", VALUE_NONE, SIGNALS},
    {"__signal_thread", "rt_signal_thread", VALUE_NONE, {VALUE_INT}, SIGNALS},

    {"mutex_owned", "rt_mutex_owned", VALUE_INT, {VALUE_POINTER}, .faults = true},
    {"mutex_owner", "rt_mutex_owner", VALUE_TASK, {VALUE_POINTER}, .faults = true},
    {"mutex_type_adaptive", "rt_mutex_type_adaptive", VALUE_INT, {VALUE_POINTER}, .faults = true},
    {"mutex_type_spin", "rt_mutex_type_spin", VALUE_INT, {VALUE_POINTER}, .faults = true},
    {"rw_read_held", "rt_rw_read_held", VALUE_INT, {VALUE_POINTER}, .faults = true},
    {"rw_write_held", "rt_rw_write_held", VALUE_INT, {VALUE_POINTER}, .faults = true},
    {"rw_iswriter", "rt_rw_iswriter", VALUE_INT, {VALUE_POINTER}, .faults = true},

    {"speculation", "rt_speculation", VALUE_INT, .needs = NEED_SPECULATION},
    {"commit", "rt_commit", VALUE_NONE, {VALUE_INT}, .faults = true, .needs = NEED_SPECULATION},
    {"discard", "rt_discard", VALUE_NONE, {VALUE_INT}, .faults = true, .needs = NEED_SPECULATION},

    /* The library's own */
    {"__try_copyin", "rt_try_copyin", VALUE_POINTER, {VALUE_ADDRESS, VALUE_UINT64, VALUE_UINT64}, COPIES_IN},
    {"__try_integer", "rt_try_integer", VALUE_UINT64, {VALUE_ADDRESS, VALUE_UINT64}, .needs = NEED_USER_MEMORY},
    {"__try_copyinstr", "rt_try_copyinstr", VALUE_STRING, {VALUE_ADDRESS, VALUE_UINT64}, .needs = NEED_USER_MEMORY},
    {"__retry_copyinstr", "rt_retry_copyinstr", VALUE_STRING, {VALUE_ADDRESS, VALUE_UINT64}, .needs = NEED_USER_MEMORY},
    {"__try_word", "rt_try_word", VALUE_STRING, {VALUE_ADDRESS}, .needs = NEED_USER_MEMORY, .string_size = 256},
    {"__skip_firings", "rt_skip_firings", VALUE_INT, {VALUE_UINT64}},
    {"__await_argument", "rt_await_argument", VALUE_NONE, {VALUE_UINT64}},
    {"__machine_figure", "rt_machine_figure", VALUE_INT64, {VALUE_INT}, .needs = NEED_MACHINE_FIGURES},
    {"__socket_user", "rt_socket_user", VALUE_INT, {VALUE_POINTER}, .needs = NEED_SOCKET_USERS},
    {"__awaited_lock", "rt_awaited_lock", VALUE_INT, {VALUE_POINTER}, .needs = NEED_AWAITED_LOCKS},
    {"__awaited_transfer", "rt_awaited_transfer", VALUE_UINT64, {VALUE_POINTER, VALUE_INT}},
    {"__futex_operation", "rt_futex_operation", VALUE_INT, {VALUE_POINTER}},
    {"__mount_of", "rt_mount_of", VALUE_UINT64, {VALUE_POINTER}},
    {"__mounted_path", "rt_mounted_path", VALUE_STRING, {VALUE_POINTER, VALUE_POINTER}},

    {"breakpoint", .destructive = true, .refusal = "a probe cannot enter a kernel debugger on Linux"},
    {"panic", .destructive = true, .refusal = "a probe cannot halt Linux"},
    {"chill", .takes = {VALUE_INT64}, .destructive = true, .refusal = "a probe cannot spin on Linux"},
    {"pidresume", .takes = {VALUE_INT}, .refusal = "use system(\"kill -CONT %d\", pid)"},
    {"msgsize", .takes = {VALUE_ADDRESS}, .refusal = no_streams},
    {"msgdsize", .takes = {VALUE_ADDRESS}, .refusal = no_streams},
    {"ddi_pathname", .takes = {VALUE_ADDRESS, VALUE_INT}, .refusal = "Linux has no DDI device tree"},
    {"getf", .takes = {VALUE_INT}, .refusal = "use fds[]"},
};

static const struct subroutine variables[] = {
    {"pid", "rt_pid", VALUE_INT},
    {"tid", "rt_tid", VALUE_INT},
    {"ppid", "rt_ppid", VALUE_INT},
    {"uid", "rt_uid", VALUE_UNSIGNED},
    {"gid", "rt_gid", VALUE_UNSIGNED},
    {"execname", "rt_execname", VALUE_STRING, .string_size = 16},
    {"execargs", "rt_execargs", VALUE_STRING, .faults = true},
    {"cgroup", "rt_cgroup", VALUE_STRING, .yields = true},
    {"goid", "rt_goid", VALUE_INT64, .needs = NEED_GOROUTINE, .yields = true},
    {"istarget", "rt_istarget", VALUE_INT, .needs = NEED_TARGETS, .yields = true},
    {"curthread", "rt_curthread", VALUE_TASK},
    {"cpu", "rt_cpu", VALUE_INT},
    {"errno", "rt_errno", VALUE_INT},
    {"timestamp", "rt_timestamp", VALUE_UINT64},
    {"walltimestamp", "rt_walltimestamp", VALUE_INT64},
    {"vtimestamp", "rt_vtimestamp", VALUE_UINT64, .needs = NEED_VIRTUAL_TIME},
    {"id", "rt_id", VALUE_UNSIGNED},
    {"epid", "rt_epid", VALUE_UNSIGNED},
    {"probeprov", "rt_probeprov", VALUE_STRING},
    {"probemod", "rt_probemod", VALUE_STRING},
    {"probefunc", "rt_probefunc", VALUE_STRING},
    {"probename", "rt_probename", VALUE_STRING},
    {"probeinsn", "rt_probeinsn", VALUE_STRING},
    {"caller", "rt_caller", VALUE_UINT64, .needs = NEED_KERNEL_STACK, .takes_context = true},
    {"stackdepth", "rt_stackdepth", VALUE_UNSIGNED, .needs = NEED_KERNEL_STACK, .takes_context = true},
    {"ucaller", "rt_ucaller", VALUE_UINT64, .faults = true, WALKS},
    {"ustackdepth", "rt_ustackdepth", VALUE_UNSIGNED, .faults = true, WALKS},
    {"ustackhash", "rt_ustackhash", VALUE_UINT64, WALKS},
    {"jstackhash", "rt_jstackhash", VALUE_UINT64, WALKS | NEED_MANAGED_FRAMES | NEED_MANAGED_HASH},
    {"ipl", .refusal = "Linux has no interrupt priority levels"},
};

const struct subroutine_table builtin_subroutines = {subroutines, COUNT_OF(subroutines)};
const struct subroutine_table builtin_variables = {variables, COUNT_OF(variables)};
const struct subroutine builtin_user_register = {
    "uregs", "rt_user_register", VALUE_UINT64, {VALUE_INT}, .faults = true};
const struct subroutine builtin_program_address = {"``",           "rt_program_address",
                                                   VALUE_UINT64,   {VALUE_UINT64, VALUE_UINT64, VALUE_UINT64},
                                                   .faults = true, .needs = NEED_USER_MEMORY};
const struct subroutine builtin_slice_index = {
    "[]", "rt_slice_index", VALUE_UINT64, {VALUE_UINT64, VALUE_UINT64}, .faults = true};
const struct subroutine builtin_register_int = {"=", "rt_register_int", VALUE_INT64, {VALUE_INT64}};
const struct subroutine builtin_caller_to_name = {"ucaller", "rt_ucaller_to_name", VALUE_UINT64, WALKS};

const struct subroutine *subroutine_find(const struct subroutine_table *table, const char *name)
{
    for (size_t index = 0; index < table->count; index++)
        if (table->rows[index].name[0] == name[0] && string_equals(table->rows[index].name, name))
            return &table->rows[index];
    return NULL;
}

#define ALIAS(alias, type)                                                                                             \
    {                                                                                                                  \
        .kind = TYPE_TYPEDEF, .name = (alias), .target = &(type)                                                       \
    }

static const struct type typedefs[] = {
    ALIAS("int8_t", type_signed_char),
    ALIAS("uint8_t", type_unsigned_char),
    ALIAS("int16_t", type_short),
    ALIAS("uint16_t", type_unsigned_short),
    ALIAS("int32_t", type_int),
    ALIAS("uint32_t", type_unsigned_int),
    ALIAS("int64_t", type_long_long),
    ALIAS("uint64_t", type_unsigned_long_long),
    ALIAS("intptr_t", type_long),
    ALIAS("uintptr_t", type_unsigned_long),
    ALIAS("ssize_t", type_long),
    ALIAS("size_t", type_unsigned_long),
    ALIAS("intmax_t", type_long),
    ALIAS("uintmax_t", type_unsigned_long),
    ALIAS("longlong_t", type_long_long),
    ALIAS("u_longlong_t", type_unsigned_long_long),
    ALIAS("ptrdiff_t", type_long),
    ALIAS("uchar_t", type_unsigned_char),
    ALIAS("ushort_t", type_unsigned_short),
    ALIAS("uint_t", type_unsigned_int),
    ALIAS("ulong_t", type_unsigned_long),
    ALIAS("uint", type_unsigned_int),
    ALIAS("ushort", type_unsigned_short),
    ALIAS("ulong", type_unsigned_long),
    ALIAS("pid_t", type_int),
    ALIAS("id_t", type_int),
    ALIAS("uid_t", type_unsigned_int),
    ALIAS("gid_t", type_unsigned_int),
    ALIAS("off_t", type_long),
    ALIAS("hrtime_t", type_long_long),
    ALIAS("time_t", type_long),
    ALIAS("processorid_t", type_int),
    ALIAS("caddr_t", type_char_pointer),
    ALIAS("ipaddr_t", type_unsigned_int),
    ALIAS("bool", type_bool),
    ALIAS("wchar_t", type_int),
};

const struct type *builtin_typedef_at(size_t index)
{
    return index < COUNT_OF(typedefs) ? &typedefs[index] : NULL;
}

const struct type *builtin_typedef(const char *name)
{
    for (size_t index = 0; index < COUNT_OF(typedefs); index++)
        if (string_equals(typedefs[index].name, name))
            return &typedefs[index];
    return NULL;
}
