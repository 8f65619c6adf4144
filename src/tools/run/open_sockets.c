#include "tools/run/open_sockets.h"

#include "base/file.h"
#include "base/table.h"
#include "output/escape.h"
#include "target/sets/members.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* They are written into the script, whose size the kernel's verifier limits. */
enum { MOST_SOCKETS = 4000, SOCKETS_IN_CLAUSE = 100 };

struct listing {
    struct text script;
    struct table seen; /* by inode */
    size_t count;
    struct arena *arena;
};

/* 0 if it is anything else. The link is read first, so that no file of a slow file system is touched. */
static uint64_t tcp_inode(int directory, int descriptor)
{
    static const char prefix[] = "socket:[";
    char path[64], link[32] = "", protocol[16] = "";
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d/fd/%d", directory, descriptor);
    if (readlink(path, link, sizeof link - 1) < 0 || !string_starts_with(link, prefix) ||
        getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) < 0 ||
        !string_starts_with(protocol, "TCP"))
        return 0;
    return strtoull(link + strlen(prefix), NULL, 10);
}

static void write_owner(struct listing *listing, pid_t process)
{
    const char *name = targets_name_of(process, "-", listing->arena);
    size_t length = strnlen(name, COMMAND_NAME_SIZE - 1);
    text_format(&listing->script, "this->owner.is_known = 1; this->owner.pid = %d; bcopy(\"", process);
    escape_as_source(&listing->script, name, length, '"');
    text_format(&listing->script, "\", this->owner.name, %zu);\n", length + 1);
}

static void list_process(struct listing *listing, pid_t process)
{
    SCOPED(descriptor_close) int directory = procfs_open_thread(process);
    SCOPED(procfs_release_living) struct living living = procfs_find_living(directory);
    SCOPED(arena_free) struct arena arena = {0};
    struct ids descriptors = {0};
    error_free(procfs_list(living.directory, "fd", &arena, &descriptors));
    bool has_owner = false;
    VECTOR_EACH(descriptor, &descriptors) {
        uint64_t inode = tcp_inode(living.directory, *descriptor);
        void **slot = inode ? table_slot(&listing->seen, listing->arena, &inode, sizeof inode) : NULL;
        if (!slot || *slot)
            continue;
        *slot = listing;
        if (listing->count < MOST_SOCKETS) {
            text_add(&listing->script, listing->count % SOCKETS_IN_CLAUSE || !listing->count ? "" : "}\nBEGIN {\n");
            if (!has_owner)
                write_owner(listing, process);
            has_owner = true;
            text_format(&listing->script, "held_at_start[%" PRIu64 "] = this->owner;\n", inode);
        }
        listing->count++;
    }
}

static void list_set(struct listing *listing, const struct targets *targets, pid_t root)
{
    const struct process_set set = {root, targets->follows, &targets->selector, &targets->ids};
    struct ids members = process_set_members(&set, listing->arena);
    VECTOR_EACH(member, &members)
        list_process(listing, *member);
}

const char *open_sockets_script(const struct targets *targets, const struct warner *warner, struct arena *arena)
{
    struct listing listing = {.arena = arena};
    if (selector_is_given(&targets->selector))
        list_set(&listing, targets, 0);
    VECTOR_EACH(root, &targets->ids)
        list_set(&listing, targets, *root);
    if (listing.count > MOST_SOCKETS)
        warn_user(warner, "%zu of %zu sockets that are open already have no known owner until they are next used",
                  listing.count - MOST_SOCKETS, listing.count);
    const char *script = listing.count ? arena_format(arena, "BEGIN {\n%s}\n", text_string(&listing.script)) : "";
    text_free(&listing.script);
    return script;
}
