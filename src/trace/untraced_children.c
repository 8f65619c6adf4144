#include "trace/untraced_children.h"

#include "target/process/daemon.h"

static bool has_probes_in(const struct trace *trace, pid_t id)
{
    VECTOR_EACH(enabled, &trace->plan.probes) {
        const struct site *site = (*enabled)->probe->sites.items;
        if (site && enabled_is_in_process(*enabled) &&
            (site->kind == SITE_AWAITED ? site->awaited_in : site->instruction.file->process) == id)
            return true;
    }
    return false;
}

void untraced_children_tell(const struct trace *trace, bool has_results)
{
    const struct trace_request *request = trace->request;
    VECTOR_EACH(target, &trace->targets) {
        pid_t id = process_id(*target);
        bool is_probed = has_probes_in(trace, id);
        if (is_probed ? request->options.follow : !request->observer)
            continue;
        pid_t orphan = daemon_find(*target);
        if (orphan)
            warn_user(&request->warner, "pid %d has left process %d running, which was not traced to its end; %s", id,
                      orphan, request->observer ? "give that to -p" : "give that to -p, or set the option follow");
        else if (is_probed && (!has_results || trace->starts_with_wrapper) && process_has_had_children(*target))
            warn_user(&request->warner, "the children of pid %d were not traced; %s", id,
                      request->observer ? "trace the program that does the work" : "to follow them, give -x follow");
    }
}
