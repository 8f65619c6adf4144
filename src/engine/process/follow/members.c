#include "engine/process/follow/members.h"

#include "base/clock.h"
#include "engine/process/detach.h"
#include "engine/process/follow/mailbox_server.h"
#include "engine/process/follow/update.h"
#include "engine/process/patch/mappings.h"
#include "engine/process/preflight.h"
#include "engine/process/users.h"

#include <errno.h>
#include <sys/stat.h>

#define SHORTEST_PERIOD (20 * MILLISECOND)

enum { MOST_ROUNDS = 16, REST_FOR_SEARCH = 50, MOST_PASSED_OVER = 1 << 14 };

struct candidate {
    pid_t id;
    struct process_set_list sets;
};

struct roll {
    VECTOR_OF(struct candidate *);
    struct table by_id;
    struct arena arena;
};

static void roll_free(struct roll *roll)
{
    arena_free(&roll->arena);
}

static struct roll call_roll(const struct engine_group *group, bool has_trees)
{
    struct roll roll = {0};
    VECTOR_EACH(set, &group->sets) {
        struct ids ids = (*set)->root && !has_trees ? (struct ids){0} : process_set_members(*set, &roll.arena);
        VECTOR_EACH(id, &ids) {
            struct candidate **member = (struct candidate **)table_slot(&roll.by_id, &roll.arena, id, sizeof *id);
            if (!*member) {
                *member = arena_copy(&roll.arena, &(struct candidate){*id}, sizeof **member);
                VECTOR_PUSH(&roll.arena, &roll, *member);
            }
            VECTOR_PUSH(&roll.arena, &(*member)->sets, *set);
        }
    }
    return roll;
}

static bool is_tracee(const struct engine_group *group, pid_t id)
{
    VECTOR_EACH(engine, group)
        if (tracee_find(&(*engine)->tracees, id))
            return true;
    return false;
}

/* Then it is the child of a tracee, and will call of itself. */
static bool has_our_memory(const struct engine_group *group, const struct regions *regions)
{
    VECTOR_EACH(engine, group) {
        struct stat file = {0};
        fstat((*engine)->data_file, &file);
        VECTOR_EACH(region, regions)
            if (region->inode == file.st_ino && string_equals(region->path, DATA_MAPPING_NAME))
                return true;
    }
    return false;
}

static bool has_patches(const struct regions *regions)
{
    VECTOR_EACH(region, regions)
        if (string_equals(region->path, CODE_MAPPING_NAME))
            return true;
    return false;
}

/* Of all the processes that there are, only those with a file that has probes are worth a stop. */
static bool has_probed_file(struct engine_group *group, const struct candidate *member, int directory,
                            const struct regions *regions)
{
    const struct engine_setup *setup = &group->first->setup;
    const struct process_set *set = member->sets.items[0];
    struct process *process = NULL;
    if (process_sets_have_new_files(setup->sets, set, directory))
        process_sets_pass_over(setup->sets, member->id, processes_adopt(setup->sets->processes, member->id, &process));
    if (process) {
        process_sets_note_files(setup->sets, set, process);
        VECTOR_EACH(module, space_modules(process_space(process))) {
            if (!(*module)->image || (*module)->is_vdso || probed_files_find(&group->files, set, (*module)->image))
                continue;
            struct probed_file *file =
                probed_files_add(&group->files, setup->matcher, (struct set_file){set, process, *module});
            if (!file->instructions.count)
                probed_files_remove(&group->files, file);
        }
        processes_close(setup->sets->processes, process);
    }
    VECTOR_EACH(file, &group->files)
        VECTOR_EACH(region, regions)
            if ((*file)->instructions.count && region->executable && region->inode == (*file)->module.inode)
                return true;
    return false;
}

static struct error *attach(struct engine_group *group, const struct candidate *member, struct process *process,
                            bool is_adopted, bool is_patched)
{
    struct process_engine *engine = NULL;
    const struct engine_setup *setup = &group->first->setup;
    bool is_choosy = setup->has_alternative && !group->has_started;
    struct error *error = users_find_engine(group, process, &engine);
    if (error && is_adopted)
        processes_close(setup->sets->processes, process);
    TRY(error);
    struct tracee *tracee = tracee_create(&engine->tracees, process);
    tracee->is_adopted = is_adopted;
    VECTOR_EACH(set, &member->sets)
        VECTOR_PUSH(&tracee->arena, &tracee->sets, *set);
    error = (is_choosy ? limits_check_none(process) : NULL)
                ?: is_patched ? preflight_clear(tracee)
                              : preflight_check(process);
    error = error ?: update_modules(&(struct update){engine, .is_fresh = is_adopted}, tracee, NULL);
    if (!error && is_choosy && tracee->is_unwatchable)
        error = error_new("process %d makes system calls that cannot be watched", member->id);
    if (error && process_has_ended(process, NULL))
        error = error_numbered(ESRCH, error);
    if (error)
        detach_process(engine, tracee);
    return error;
}

/* One that has been passed over is tried again if it runs another program. */
static void **note_of(struct engine_group *group, pid_t id, int directory)
{
    struct stat program = {0};
    fstatat(directory, "exe", &program, 0);
    const uint64_t key[] = {id, procfs_start_time(directory), program.st_ino};
    if (group->passed_over.count > MOST_PASSED_OVER) {
        arena_free(&group->passed_over_arena);
        group->passed_over = (struct table){0};
    }
    return table_slot(&group->passed_over, &group->passed_over_arena, key, sizeof key);
}

static struct error *consider(struct engine_group *group, const struct candidate *member, bool *is_attached)
{
    struct process_sets *sets = group->first->setup.sets;
    if (is_tracee(group, member->id))
        return NULL;
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(descriptor_close) int directory = procfs_open_thread(member->id);
    struct regions regions = {0};
    if (directory < 0 || *note_of(group, member->id, directory))
        return NULL;
    struct error *error = regions_read(directory, false, &arena, &regions);
    bool is_any = member->sets.count == 1 && process_set_is_all(member->sets.items[0]);
    if (!error && (!regions.count || has_our_memory(group, &regions) ||
                   (is_any && !has_probed_file(group, member, directory, &regions))))
        return NULL;
    struct process *known = processes_find(sets->processes, member->id);
    struct process *process = known && !process_is_retired(known) && !process_has_ended(known, NULL) ? known : NULL;
    if (!error && !process)
        error = processes_adopt(sets->processes, member->id, &process);
    bool is_barred = error && (error->number == EACCES || error->number == EPERM);
    error = error ?: attach(group, member, process, process != known, has_patches(&regions));
    *is_attached = !error;
    sets->has_matched |= *is_attached && !member->sets.items[0]->root;
    if (error && error->number != EAGAIN)
        *note_of(group, member->id, directory) = group;
    if (!is_barred && !procfs_means_gone(error) && !(error && error->number == EAGAIN))
        return error;
    process_sets_pass_over(sets, member->id, error);
    return NULL;
}

/* A child of one that has its probes waits for its own. */
static void serve_calls(struct engine_group *group)
{
    for (size_t index = 0; index < group->count; index++)
        mailbox_serve(group->items[index]);
}

static void tell_failure(const struct engine_group *group, pid_t id, struct error *error)
{
    if (error)
        warn_user(&group->first->setup.warner, "cannot follow process %d: %s", id, error->message);
    error_free(error);
}

static size_t count_tracees(const struct engine_group *group)
{
    size_t count = 0;
    VECTOR_EACH(engine, group)
        count += (*engine)->tracees.count;
    return count;
}

/* One that is born of a member which has no probes yet is found in the next round. */
struct error *members_attach(struct engine_group *group)
{
    const struct engine_setup *setup = &group->first->setup;
    bool has_new = group->first->follows;
    for (unsigned round = 0; has_new && round < MOST_ROUNDS; round++) {
        SCOPED(roll_free) struct roll roll = call_roll(group, true);
        has_new = false;
        VECTOR_EACH(member, &roll) {
            bool is_attached = false;
            struct error *error = consider(group, *member, &is_attached);
            if (error &&
                (setup->has_alternative || (setup->may_fall_back && (!count_tracees(group) || error->number == EXDEV))))
                return error;
            tell_failure(group, (*member)->id, error);
            has_new |= is_attached;
            serve_calls(group);
        }
    }
    if (has_new)
        warn_user(&setup->warner, "some processes may have no probes: they start one another faster than those go in");
    return NULL;
}

/* A process can change its name, and be moved to another cgroup. */
static void drop_former_members(struct engine_group *group, const struct roll *roll)
{
    VECTOR_EACH(each, group) {
        struct process_engine *engine = *each;
        for (size_t index = engine->tracees.count; index-- > 0;) {
            struct tracee *tracee = engine->tracees.items[index];
            const struct process_set *set = tracee->sets.count == 1 ? tracee->sets.items[0] : NULL;
            pid_t id = process_id(tracee->process);
            if (set && !set->root && !set->has_descendants && !table_find(&roll->by_id, &id, sizeof id) &&
                tracee->state == TRACEE_INSTALLED &&
                !selector_chooses(set->selector, process_directory(tracee->process)))
                detach_process(engine, tracee);
        }
    }
}

void members_search(struct engine_group *group)
{
    uint64_t start = clock_now();
    bool has_selector = false;
    VECTOR_EACH(set, &group->sets)
        has_selector |= !(*set)->root;
    if (!has_selector || start < group->search_due)
        return;
    SCOPED(roll_free) struct roll roll = call_roll(group, false);
    uint64_t attaching = 0;
    drop_former_members(group, &roll);
    VECTOR_EACH(member, &roll) {
        bool is_attached = false;
        uint64_t before = clock_now();
        tell_failure(group, (*member)->id, consider(group, *member, &is_attached));
        if (!is_attached)
            continue;
        warn_user(&group->first->setup.matcher->warner,
                  "missed what fired in process %d before it was found, as for any that no traced process starts",
                  (*member)->id);
        serve_calls(group);
        attaching += clock_now() - before;
    }
    group->search_due = clock_now() + larger(SHORTEST_PERIOD, REST_FOR_SEARCH * (clock_now() - start - attaching));
}
