#include "trace/target_report.h"

#include "base/clock.h"
#include "target/process/daemon.h"

#define LONG_SILENCE (3 * SECOND)

static const struct process_set *selected_set(const struct trace *trace)
{
    VECTOR_EACH(set, &trace->host.sets.all)
        if (!(*set)->root)
            return *set;
    return NULL;
}

static const struct probe_request *first_unmatched(const struct trace *trace, const struct process_set *set,
                                                   bool *has_other)
{
    const struct probe_request *first = NULL;
    VECTOR_EACH(request, &trace->program->requests) {
        const struct scope *scope = &trace->scopes[request - trace->program->requests.items];
        if (!scope->sets.count || scope->sets.items[0] != set)
            continue;
        *has_other |= request->is_matched;
        first = first || request->is_matched ? first : request;
    }
    return first;
}

static void tell_unmatched(const struct trace *trace, const struct probe_request *request, const char *words)
{
    const char *const *fields = request->query.fields;
    warn_user(&trace->request->warner, words, fields[0], fields[1], fields[2], fields[3]);
}

static void tell_barred(struct target_report *report, const struct trace *trace)
{
    size_t count = trace->host.sets.barred.count - report->barred;
    if (count)
        warn_user(&trace->request->warner, "left out %zu %sprocess%s that you may not trace; run as root to see %s",
                  count, report->barred ? "more " : "", count == 1 ? "" : "es", count == 1 ? "it" : "them");
    report->barred += count;
}

/* Under -Z some descriptions are expected to match nothing, but not all of them. */
void target_report_begin(struct target_report *report, struct trace *trace)
{
    struct process_sets *sets = &trace->host.sets;
    const struct process_set *set = selected_set(trace);
    const char *waiting = "no process has a probe that matches %s:%s:%s:%s yet; waiting for one";
    bool has_other = false;
    const struct probe_request *unmatched = set ? first_unmatched(trace, set, &has_other) : NULL;
    if (set && selector_is_narrow(set->selector) && !set->first_count) {
        warn_user(&trace->request->warner, "there is no process%s yet; waiting for one",
                  selector_describe(set->selector, &trace->arena));
    } else if (!trace->request->options.zdefs) {
        VECTOR_EACH(request, &trace->program->requests)
            if (!request->is_matched)
                tell_unmatched(trace, request, waiting);
    } else if (unmatched && !has_other) {
        tell_unmatched(trace, unmatched, waiting);
    }
    if (set && selector_is_narrow(set->selector))
        sets->has_matched |= set->first_count;
    else if (set)
        VECTOR_EACH(file, &set->files)
            sets->has_matched |= file->process && has_other;
    tell_barred(report, trace);
}

static bool has_fired(const struct trace *trace)
{
    VECTOR_EACH(engine, &trace->engines) {
        VECTOR_EACH(counter, &(*engine)->counters)
            if (counter->taken)
                return true;
        if ((*engine)->control->has_fired)
            return true;
    }
    return false;
}

/* How the run has probes in the process. */
static enum { UNPROBED, PROBED_ALONE, PROBED_WITH_DESCENDANTS } probing_of(const struct trace *trace, pid_t id)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct process_set_list sets = plan_sets(&trace->plan, &arena);
    bool is_probed = false;
    VECTOR_EACH(enabled, &trace->plan.probes)
        if ((*enabled)->is_hidden && (*enabled)->probe->sites.items->instruction.file->set->root == id)
            return UNPROBED;
    VECTOR_EACH(set, &sets) {
        if ((*set)->root == id && (*set)->has_descendants)
            return PROBED_WITH_DESCENDANTS;
        is_probed |= (*set)->root == id;
    }
    return is_probed ? PROBED_ALONE : UNPROBED;
}

/* A subcommand says this at its start. */
static void tell_of_workers(struct target_report *report, const struct trace *trace)
{
    if (report->has_told_of_children || trace->request->observer || has_fired(trace))
        return;
    VECTOR_EACH(target, &trace->targets) {
        if (probing_of(trace, process_id(*target)) != PROBED_ALONE || !process_has_workers(process_id(*target)))
            continue;
        warn_user(&trace->request->warner,
                  "no probe has fired in pid %d, and its children that run the same program are not traced; to follow "
                  "them, give -x follow",
                  process_id(*target));
        report->has_told_of_children = true;
    }
}

void target_report_review(struct target_report *report, struct trace *trace, uint64_t elapsed)
{
    SCOPED(arena_free) struct arena arena = {0};
    const struct process_set *set = selected_set(trace);
    if (set && selector_is_narrow(set->selector) && !trace->host.sets.has_matched)
        trace->host.sets.has_matched = process_set_members(set, &arena).count;
    if (elapsed >= LONG_SILENCE && elapsed < LONG_SILENCE + SECOND + SECOND / 2)
        tell_of_workers(report, trace);
}

static void tell_of_former_children(const struct trace *trace, struct process *target)
{
    const struct trace_request *request = trace->request;
    pid_t id = process_id(target);
    bool is_probed = probing_of(trace, id) != UNPROBED;
    if (is_probed ? probing_of(trace, id) == PROBED_WITH_DESCENDANTS : !request->observer || request->options.follow)
        return;
    pid_t orphan = daemon_find(target);
    if (orphan)
        warn_user(&request->warner,
                  "pid %d has left process %d running, which was not traced to its end; give that to -p, or set the "
                  "option follow",
                  id, orphan);
    else if (is_probed && (!has_fired(trace) || trace->starts_with_wrapper) && process_has_had_children(target))
        warn_user(&request->warner, "the children of pid %d were not traced; to follow them, give -x follow", id);
}

static bool has_enabled_any(const struct trace *trace)
{
    VECTOR_EACH(enabled, &trace->plan.probes)
        if (string_ends_with((*enabled)->probe->name.provider, "*") &&
            (!(*enabled)->probe->sites.count || enabled_kind(*enabled) == SITE_INSTRUCTION))
            return true;
    return false;
}

void target_report_end(struct target_report *report, struct trace *trace)
{
    const struct process_set *set = selected_set(trace);
    const struct probe_request *unmatched = set ? first_unmatched(trace, set, &(bool){false}) : NULL;
    target_report_review(report, trace, 0);
    if (set && !trace->host.sets.has_matched && selector_is_narrow(set->selector))
        warn_user(&trace->request->warner, "no process ever matched: there was none%s",
                  selector_describe(set->selector, &trace->arena));
    else if (unmatched && !has_enabled_any(trace))
        tell_unmatched(trace, unmatched, "no process ever matched %s:%s:%s:%s");
    else if (set && !trace->host.sets.has_matched && has_enabled_any(trace) && !has_fired(trace))
        warn_user(&trace->request->warner, "no process ever matched: none had the files that were named");
    tell_barred(report, trace);
    tell_of_workers(report, trace);
    VECTOR_EACH(target, &trace->targets)
        if (!report->has_told_of_children)
            tell_of_former_children(trace, *target);
}
