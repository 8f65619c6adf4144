#include "tools/serve/served_targets.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

struct error *served_targets_open(const struct trace_request *request, struct served_targets *out)
{
    struct selector selector = request->selector;
    selector.name = selector.name ? arena_string(&out->arena, selector.name) : NULL;
    selector.cgroup = selector.cgroup ? arena_string(&out->arena, selector.cgroup) : NULL;
    if (selector_is_given(&selector) && request->targets.count)
        return error_new("give either targets, or a selector such as --name");
    TRY(selector_resolve(&selector, &out->arena));
    out->targets = (struct targets){.selector = selector, .follows = request->options.follow};
    out->descriptors = ARENA_ARRAY(&out->arena, int, request->targets.count);
    VECTOR_EACH(target, &request->targets) {
        int descriptor = (int)syscall(SYS_pidfd_open, target->process, 0);
        if (descriptor < 0)
            return error_system(errno, "cannot open process %d", target->process);
        out->descriptors[out->targets.ids.count] = descriptor;
        VECTOR_PUSH(&out->arena, &out->targets.ids, target->process);
    }
    return NULL;
}

void served_targets_close(struct served_targets *served)
{
    for (size_t index = 0; index < served->targets.ids.count; index++)
        descriptor_close(&served->descriptors[index]);
    arena_free(&served->arena);
}

static bool has_ended(const struct served_targets *served, pid_t id)
{
    for (size_t index = 0; index < served->targets.ids.count; index++)
        if (served->targets.ids.items[index] == id)
            return poll(&(struct pollfd){served->descriptors[index], POLLIN}, 1, 0) > 0;
    return true;
}

struct targets served_targets_left(const struct served_targets *served, struct arena *arena)
{
    struct targets left = served->targets;
    left.ids = (struct ids){0};
    VECTOR_EACH(id, &served->targets.ids)
        if (!has_ended(served, *id))
            VECTOR_PUSH(arena, &left.ids, *id);
    return left;
}

struct error *served_targets_prune(const struct served_targets *served, struct trace_request *request)
{
    if (request->targets.count && has_ended(served, request->targets.items->process))
        return error_new("process %d, which is $target, has ended", request->targets.items->process);
    size_t kept = 0;
    VECTOR_EACH(target, &request->targets)
        if (!has_ended(served, target->process))
            request->targets.items[kept++] = *target;
    request->targets.count = kept;
    return NULL;
}
