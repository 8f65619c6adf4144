/* The fsinfo provider: operations on files of every file system. Linux has no tracepoints in its virtual file system,
 * so these fire at the system calls that ask for them. See lib/fsinfo.d for the arguments. */
#include "providers/kernel/tracepoint.h"

#include <sys/syscall.h>

extern const struct provider fsinfo_provider;

/* clang-format off */
#define ON_FILE(name) {SYS_##name, OPERAND_FIRST}
#define ON_PATH(name) {SYS_##name, OPERAND_CURRENT_DIRECTORY, OPERAND_FIRST}
#define ON_PATH_AT(name) {SYS_##name, OPERAND_FIRST, OPERAND_SECOND}
#define ON_RESULT(name) {SYS_##name, OPERAND_RESULT}
#define CALLS(...) ((const struct call_operands[]){__VA_ARGS__, {0}})

#define OPENS CALLS(ON_RESULT(open), ON_RESULT(creat), ON_RESULT(openat), ON_RESULT(openat2), ON_RESULT(open_by_handle_at))
#define READS                                                                                                          \
    CALLS(ON_FILE(read), ON_FILE(readv), ON_FILE(pread64), ON_FILE(preadv), ON_FILE(preadv2), ON_FILE(splice),         \
          ON_FILE(copy_file_range), {SYS_sendfile, OPERAND_SECOND})
#define WRITES                                                                                                         \
    CALLS(ON_FILE(write), ON_FILE(writev), ON_FILE(pwrite64), ON_FILE(pwritev), ON_FILE(pwritev2), ON_FILE(sendfile),  \
          {SYS_splice, OPERAND_THIRD}, {SYS_copy_file_range, OPERAND_THIRD})
#define GETS_ATTRIBUTES CALLS(ON_FILE(fstat), ON_PATH(stat), ON_PATH(lstat), ON_PATH_AT(newfstatat), ON_PATH_AT(statx))
#define SETS_ATTRIBUTES                                                                                                \
    CALLS(ON_FILE(fchmod), ON_PATH(chmod), ON_PATH_AT(fchmodat), {CALL_FCHMODAT2, OPERAND_FIRST, OPERAND_SECOND},\
          ON_FILE(fchown), ON_PATH(chown), ON_PATH(lchown), ON_PATH_AT(fchownat), ON_PATH(utime), ON_PATH(utimes),     \
          ON_PATH_AT(futimesat), ON_PATH_AT(utimensat))

/* An empty path stands for the descriptor's own file. */
#define ARGUMENTS(amount)                                                                                              \
    .arguments = {{"struct __file_or_path *", "fileinfo_t *", "__names_path[arg9] ? arg9 : (uintptr_t)__file[arg8]"},  \
                  {"int", .value = (amount)}, {"int", .value = "arg8"}}
#define OPERATION(name, list, condition) {name, AT_RETURN(list), .guard = (condition), .function = "fop_" name, ARGUMENTS("0")}
#define TRANSFER(name, list) {name, AT_RETURN(list), .guard = "arg6 != -EBADF", .function = "fop_" name, ARGUMENTS("arg6 > 0 ? arg6 : 0")}
/* clang-format on */

enum { CALL_FCHMODAT2 = 452 }; /* newer than our headers may be */

#define SUCCEEDED "arg6 >= 0"
#define WAS_CREATED "__file[arg8] != NULL && __file[arg8]->f_mode & 0x100000" /* FMODE_CREATED */
#define REMOVES_DIRECTORY "(arg7 == " TEXT_OF(SYS_rmdir) " || arg7 == " TEXT_OF(SYS_unlinkat) " && arg2 & 0x200)"
#define MAPS_FILE SUCCEEDED " && !(arg3 & 0x20)" /* MAP_ANONYMOUS */

static const struct tracepoint_probe rows[] = {
    OPERATION("create", OPENS, SUCCEEDED " && " WAS_CREATED),
    OPERATION("open", OPENS, SUCCEEDED),
    {"close", AT_ENTRY(CALLS(ON_FILE(close))), .guard = "__file[arg8] != NULL", .function = "fop_close",
     ARGUMENTS("0")},
    TRANSFER("read", READS),
    TRANSFER("write", WRITES),
    OPERATION("seek", CALLS(ON_FILE(lseek)), SUCCEEDED),
    OPERATION("ioctl", CALLS(ON_FILE(ioctl)), "arg6 != -EBADF"),
    OPERATION("fsync", CALLS(ON_FILE(fsync), ON_FILE(fdatasync)), SUCCEEDED),
    OPERATION("map", CALLS({SYS_mmap, OPERAND_FIFTH}), MAPS_FILE),
    OPERATION("space", CALLS(ON_FILE(fallocate), ON_FILE(ftruncate), ON_PATH(truncate)), SUCCEEDED),
    OPERATION("readdir", CALLS(ON_FILE(getdents), ON_FILE(getdents64)), SUCCEEDED),
    OPERATION("getattr", GETS_ATTRIBUTES, SUCCEEDED),
    OPERATION("setattr", SETS_ATTRIBUTES, SUCCEEDED),
    OPERATION("access", CALLS(ON_PATH(access), ON_PATH_AT(faccessat), ON_PATH_AT(faccessat2)),
              SUCCEEDED " || arg6 == -EACCES"),
    OPERATION("remove", CALLS(ON_PATH(unlink), ON_PATH_AT(unlinkat)), SUCCEEDED " && !" REMOVES_DIRECTORY),
    OPERATION("rmdir", CALLS(ON_PATH(rmdir), ON_PATH_AT(unlinkat)), SUCCEEDED " && " REMOVES_DIRECTORY),
    OPERATION("mkdir", CALLS(ON_PATH(mkdir), ON_PATH_AT(mkdirat)), SUCCEEDED),
    OPERATION("rename", CALLS(ON_PATH(rename), ON_PATH_AT(renameat), ON_PATH_AT(renameat2)), SUCCEEDED),
    OPERATION("link",
              CALLS({SYS_link, OPERAND_CURRENT_DIRECTORY, OPERAND_SECOND}, {SYS_linkat, OPERAND_THIRD, OPERAND_FOURTH}),
              SUCCEEDED),
    OPERATION(
        "symlink",
        CALLS({SYS_symlink, OPERAND_CURRENT_DIRECTORY, OPERAND_SECOND}, {SYS_symlinkat, OPERAND_SECOND, OPERAND_THIRD}),
        SUCCEEDED),
    OPERATION("readlink", CALLS(ON_PATH(readlink), ON_PATH_AT(readlinkat)), SUCCEEDED),
};

static const struct absent_probes absent[] = {
    {"lookup inactive rwlock rwunlock addmap delmap realvp cmp fid dispose frlock poll setfl pathconf",
     "Linux has no tracepoint for that step of its virtual file system"},
    {"getpage putpage pageio", "use vminfo:::fspgin and fspgout, or io:::start"},
    {0},
};

static struct error *match(struct provider_context *context, struct search *search)
{
    return tracepoint_match(context, search, &fsinfo_provider, rows, COUNT_OF(rows));
}

static bool explain(struct provider_context *context, const struct search *search, struct mismatch *out)
{
    return tracepoint_explain(context, search, rows, COUNT_OF(rows), absent, out);
}

const struct provider fsinfo_provider = {"fsinfo", FIRST_ID_FSINFO, match, explain};
