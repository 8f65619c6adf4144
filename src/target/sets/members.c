#include "target/sets/members.h"

#include "base/order.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct relative {
    pid_t parent, id;
    bool is_chosen, is_visited;
};

struct listing {
    const struct process_set *set;
    struct arena *arena;
    struct {
        VECTOR_OF(struct relative);
    } all; /* by parent */
    struct ids members;
};

static int compare_parents(const void *first, const void *second)
{
    const struct relative *mine = first;
    const struct relative *theirs = second;
    return compare_numbers(mine->parent, theirs->parent) ?: compare_numbers(mine->id, theirs->id);
}

static void read_relatives(struct listing *listing, struct arena *temporary)
{
    const struct process_set *set = listing->set;
    struct ids ids = {0};
    error_free(procfs_check_ids() ?: procfs_list(AT_FDCWD, "/proc", temporary, &ids));
    VECTOR_EACH(id, &ids) {
        SCOPED(descriptor_close) int directory = procfs_open_thread(*id);
        pid_t parent = procfs_parent_of_program(directory);
        if (parent >= 0)
            VECTOR_PUSH(temporary, &listing->all,
                        (struct relative){parent, *id, !set->root && selector_chooses(set->selector, directory)});
    }
    if (listing->all.count)
        qsort(listing->all.items, listing->all.count, sizeof(struct relative), compare_parents);
}

static size_t first_child(const struct listing *listing, pid_t parent)
{
    size_t low = 0;
    for (size_t high = listing->all.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (listing->all.items[middle].parent < parent)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A chain of processes can be longer than a stack allows calls to nest. */
static void visit_family(struct listing *listing, struct relative *head, bool is_left_out, struct arena *temporary)
{
    const struct process_set *set = listing->set;
    struct {
        VECTOR_OF(struct relative *);
    } queue = {0};
    head->is_visited = true;
    VECTOR_PUSH(temporary, &queue, head);
    for (size_t index = 0; index < queue.count; index++) {
        const struct relative *next = queue.items[index];
        if (next->is_chosen && !is_left_out)
            VECTOR_PUSH(listing->arena, &listing->members, next->id);
        for (size_t place = first_child(listing, next->id);
             place < listing->all.count && listing->all.items[place].parent == next->id; place++) {
            struct relative *child = &listing->all.items[place];
            if (child->is_visited)
                continue;
            child->is_visited = true;
            child->is_chosen |= next->is_chosen && set->has_descendants;
            VECTOR_PUSH(temporary, &queue, child);
        }
    }
}

struct ids process_set_members(const struct process_set *set, struct arena *arena)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct listing listing = {set, arena};
    if (!process_set_is_single(set))
        read_relatives(&listing, &temporary);
    VECTOR_EACH(relative, &listing.all)
        VECTOR_EACH(root, set->roots)
            relative->is_visited |= set->root && relative->id == *root;
    VECTOR_EACH(relative, &listing.all)
        if (relative->id == getpid())
            visit_family(&listing, relative, true, &temporary);
    if (set->root) {
        visit_family(&listing, &(struct relative){.id = set->root, .is_chosen = true}, false, &temporary);
        return listing.members;
    }
    /* One whose parent has ended during the listing is not reached from the top. */
    VECTOR_EACH(relative, &listing.all)
        if (!relative->is_visited)
            visit_family(&listing, relative, false, &temporary);
    return listing.members;
}

static bool find_program(pid_t id, struct stat *out)
{
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    return fstatat(directory, "exe", out, 0) == 0;
}

bool process_has_workers(pid_t id)
{
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    struct stat own;
    if (!procfs_has_had_children(directory) || !find_program(id, &own))
        return false;
    struct ids members = process_set_members(&(struct process_set){id, true, .roots = &(struct ids){0}}, &arena);
    VECTOR_EACH(member, &members) {
        struct stat its;
        if (*member != id && find_program(*member, &its) && its.st_dev == own.st_dev && its.st_ino == own.st_ino)
            return true;
    }
    return false;
}
