#include "tools/run/run.h"

#include "tools/run/open_sockets.h"

#include <string.h>

const char *tool_script(const struct tool *tool, const struct targets *targets, struct arena *arena)
{
    return arena_format(arena, "%s%s", tool->head,
                        targets_adapt_script(targets, tool_settled_body(tool, arena), arena));
}

/* A line of status would be in the way of the tool's own. */
static void show_nothing(__attribute__((unused)) const char *words)
{
}

struct error *tool_run(const struct tool *tool, struct script_run *run, const char *output_path, bool as_json)
{
    struct arena *arena = &run->arena;
    run->show_status = show_nothing;
    run->targets.selector.is_all = !targets_are_given(&run->targets) || run->targets.selector.is_all;
    run->holds_at_exec = !tool->needs_target;
    const char *script = tool_script(tool, &run->targets, arena);
    if (strstr(script, "held_at_start["))
        script = arena_format(arena, "%s%s", script, open_sockets_script(&run->targets, &run->warner, arena));
    TRY(script_run_open(run, arena_format(arena, "%s.d", tool->name), script));
    struct trace_request *request = &run->request;
    request->output_path = output_path;
    request->replaces_output = true;
    request->options.json = as_json;
    request->records = as_json ? &tool->records : NULL;
    if (!run->targets.command)
        request->announcement = arena_format(arena, "tracing %s%s", run->subject, run->duration ? "" : " until Ctrl-C");
    return script_run_execute(run, NULL);
}
