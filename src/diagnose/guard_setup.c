#include "diagnose/guard_setup.h"

#include "base/embedded.h"
#include "base/file.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

extern const struct embedded_file guard_library[]; /* built from preload/ */

static struct error *make_file(const char *path, mode_t mode, const void *bytes, size_t length, int *out)
{
    *out = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (*out < 0 || fchmod(*out, mode) < 0)
        return error_system(errno, "cannot create %s", path);
    return file_write(*out, path, bytes, length);
}

struct error *guard_setup_create(uint64_t sample, bool guards_underruns, struct guard_setup *out)
{
    struct arena *arena = &out->arena;
    TRY(path_make_temporary_folder("fathom-guard", arena, &out->folder));
    if (chmod(out->folder, 0755) < 0)
        return error_system(errno, "cannot share %s", out->folder);
    out->library_path = arena_format(arena, "%s/" GUARD_LIBRARY_NAME, out->folder);
    out->ledger_path = arena_format(arena, "%s/ledger", out->folder);
    SCOPED(descriptor_close) int library = -1;
    SCOPED(descriptor_close) int ledger = -1;
    TRY(make_file(out->library_path, 0444, guard_library->text, guard_library->length, &library));
    TRY(make_file(out->ledger_path, 0600, &(struct guard_ledger){0}, sizeof *out->ledger, &ledger));
    void *shared = mmap(NULL, sizeof *out->ledger, PROT_READ, MAP_SHARED, ledger, 0);
    if (shared == MAP_FAILED)
        return error_system(errno, "cannot map %s", out->ledger_path);
    out->ledger = shared;

    const char *others = getenv("LD_PRELOAD");
    const char *preload = others ? arena_format(arena, "%s:%s", out->library_path, others) : out->library_path;
    const char *settings = arena_format(arena, "%" PRIu64 ",%d,%s", sample, guards_underruns, out->ledger_path);
    if (setenv("LD_PRELOAD", preload, true) < 0 || setenv(GUARD_SETTINGS_VARIABLE, settings, true) < 0)
        return error_system(errno, "cannot set the environment");
    return NULL;
}

void guard_setup_remove(struct guard_setup *setup)
{
    if (setup->ledger)
        munmap(setup->ledger, sizeof *setup->ledger);
    if (setup->library_path) {
        unlink(setup->library_path);
        unlink(setup->ledger_path);
    }
    if (setup->folder)
        rmdir(setup->folder);
    arena_free(&setup->arena);
}
