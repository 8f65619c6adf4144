/* fathom kernel: its flags, its help and its output. */
#include "base/spelling.h"
#include "cli/commands/commands.h"
#include "cli/debug_prompt.h"
#include "cli/messages.h"
#include "cli/subcommand_flags.h"
#include "tools/kernel/kernel_view.h"
#include "tools/kernel/log.h"
#include "tools/kernel/stopped_target.h"

#include <errno.h>
#include <unistd.h>

static const char help[] =
    "Usage: fathom kernel COMMAND [--remote SOCKET | --vmcore FILE] [--json] [-o FILE]\n"
    "\n"
    "Looks into the running kernel, a virtual machine's or a dump, and changes nothing in its memory.\n"
    "\n"
    "  ps [-p PID] [--stacks]   the kernel's own list of tasks; flags those that /proc does not show\n"
    "  syscalls                 each system call's handler, and the handler's module\n"
    "  print TYPE               the layout of a type\n"
    "  print TYPE ADDRESS       an object\n"
    "  print SYMBOL             a variable\n"
    "  memory ADDRESS [COUNT]   words, with the symbols that they point at\n"
    "  dis FUNCTION             the code as it is now\n"
    "  log [--new] [--once | --duration TIME]\n"
    "                           follow the kernel's messages; --new skips old ones, --once does not wait\n"
    "  debug [--commands FILE] [--modules DIRECTORY]\n"
    "                           stop and step a virtual machine's kernel, at a prompt; type help there\n"
    "\n"
    "  --remote SOCKET          QEMU's gdb stub: a Unix socket, or [HOST]:PORT; the guest is stopped meanwhile\n"
    "  --vmcore FILE            an ELF dump of a kernel\n"
    "  --commands FILE          run these first\n"
    "  --modules DIRECTORY      look there too for the .ko files that give source lines\n"
    "\n"
    "An ADDRESS is a number, or [MODULE`]SYMBOL[+OFFSET].\n"
    "\n"
    "For example, to see the kernel's name and release:\n"
    "  fathom kernel print struct uts_namespace init_uts_ns\n";

struct request {
    struct invocation invocation;
    struct strings operands; /* after the command's name */
    struct strings remotes, dumps, command_files, module_folders;
    bool with_stacks, only_new, once;
    uint64_t word_count;
};

static struct error *show_tasks(struct kernel_view *view, const struct request *request)
{
    return kernel_report_tasks(view, request->invocation.process, request->with_stacks);
}

static struct error *show_syscalls(struct kernel_view *view, const struct request *request)
{
    (void)request;
    return kernel_report_syscalls(view);
}

static struct error *show_object(struct kernel_view *view, const struct request *request)
{
    return kernel_report_object(view, &request->operands);
}

static struct error *show_words(struct kernel_view *view, const struct request *request)
{
    return kernel_report_words(view, request->operands.items[0], request->word_count);
}

static struct error *show_code(struct kernel_view *view, const struct request *request)
{
    return kernel_report_code(view, request->operands.items[0], 0);
}

static const struct topic {
    const char *name;
    struct error *(*show)(struct kernel_view *view, const struct request *request); /* NULL for log and debug */
    const char *needs; /* in words, if it cannot do without an operand */
    size_t most_operands;
} topics[] = {
    {"ps", show_tasks},
    {"syscalls", show_syscalls},
    {"print", show_object, "a type, a symbol, or a type and an address", SIZE_MAX},
    {"memory", show_words, "an address", 2},
    {"dis", show_code, "a function", 1},
    {"log"},
    {"debug"},
};

static struct error *find_topic(const struct strings *words, const struct topic **out)
{
    if (words->count == 0)
        return error_new("say what to look at: ps, syscalls, print, memory, dis, log or debug");
    struct spelling spelling = {.written = words->items[0]};
    for (*out = topics; *out < topics + COUNT_OF(topics); ++*out) {
        if (string_equals((*out)->name, spelling.written))
            return NULL;
        spelling_consider(&spelling, (*out)->name);
    }
    struct error *error = error_new("there is no command \"kernel %s\"", spelling.written);
    return spelling.best ? error_advise(error, "did you mean %s?", spelling.best) : error;
}

static bool is_stopped(const struct request *request)
{
    return request->remotes.count || request->dumps.count;
}

static bool is_debug(const struct topic *topic)
{
    return string_equals(topic->name, "debug");
}

static struct error *check_source(const struct request *request, const struct topic *topic)
{
    const struct invocation *invocation = &request->invocation;
    if (request->remotes.count + request->dumps.count > 1)
        return error_new("give one --remote or one --vmcore");
    if (is_stopped(request) && (invocation->duration || request->only_new))
        return error_new("a stopped kernel logs nothing more, so --duration and --new are only for the running one");
    if (!is_debug(topic) && (request->command_files.count || request->module_folders.count))
        return error_new("--commands and --modules are only for debug");
    if (is_debug(topic) && !is_stopped(request))
        return error_new("debug needs --remote SOCKET or --vmcore FILE: the running kernel cannot be stopped");
    if (is_debug(topic) && (invocation->wants_json || invocation->output_path))
        return error_new("--json and -o are not for debug");
    return NULL;
}

static struct error *check_usage(struct request *request, const struct topic **out)
{
    const struct invocation *invocation = &request->invocation;
    TRY(find_topic(&invocation->words, out));
    const struct topic *topic = *out;
    struct strings *operands = &request->operands;
    *operands = (struct strings){invocation->words.items + 1, invocation->words.count - 1};
    if (invocation->command)
        return error_new("kernel runs no command");
    if (topic->needs && operands->count == 0)
        return error_new("%s needs %s", topic->name, topic->needs);
    if (operands->count > topic->most_operands)
        return error_new("\"%s\" is not expected here", operands->items[topic->most_operands]);
    if (topic->show != show_tasks && (invocation->process || request->with_stacks))
        return error_new("-p and --stacks are only for ps");
    if ((topic->show || is_debug(topic)) && (invocation->duration || request->only_new || request->once))
        return error_new("--duration, --new and --once are only for log");
    if (topic->show == show_words)
        TRY(kernel_word_count(operands->count == 2 ? operands->items[1] : NULL, &request->word_count));
    return check_source(request, topic);
}

static struct error *make_report(const struct topic *topic, const struct request *request,
                                 struct stopped_kernel *stopped, struct text *out)
{
    bool wants_json = invocation_reports_json(&request->invocation);
    if (!topic->show)
        return kernel_log_read(&stopped->reader, wants_json, out);
    SCOPED(kernel_view_close) struct kernel_view view;
    kernel_view_open(&view, stopped, wants_json, messages_warner);
    TRY(topic->show(&view, request));
    kernel_view_finish(&view);
    *out = view.printer.text;
    view.printer.text = (struct text){0};
    return NULL;
}

static struct error *open_target(const struct request *request, struct stopped_target *out)
{
    return request->dumps.count ? stopped_target_open_dump(request->dumps.items[0], &messages_warner, out)
                                : stopped_target_attach(request->remotes.items[0], &messages_warner, out);
}

/* A guest is let go before the report is written, since a reader may take any time over that. */
static struct error *show(const struct topic *topic, const struct request *request)
{
    SCOPED(text_free) struct text report = {0};
    struct stopped_target target = {0};
    if (is_stopped(request))
        TRY(open_target(request, &target));
    struct error *error = make_report(topic, request, target.kernel, &report);
    TRY(error_first(error, stopped_target_close(&target)));
    return subcommand_write(request->invocation.output_path, report.bytes, report.length);
}

/* The files are read first, so that a wrong name does not disturb the guest. */
static struct error *debug(struct request *request)
{
    struct scripts files = {0};
    struct stopped_target target = {0};
    TRY(debug_prompt_read_files(&request->command_files, &request->invocation.arena, &files));
    VECTOR_EACH(folder, &request->module_folders)
        if (access(arena_format(&request->invocation.arena, "%s/.", *folder), R_OK) < 0)
            return error_system(errno, "cannot read the folder %s", *folder);
    TRY(open_target(request, &target));
    struct error *error = debug_prompt_run(&target, &request->module_folders, &files);
    return error_first(error, stopped_target_close(&target));
}

static struct error *follow_log(const struct request *request)
{
    return kernel_log_copy(&(struct log_request){.output_path = request->invocation.output_path,
                                                 .wants_json = invocation_reports_json(&request->invocation),
                                                 .skips_old = request->only_new,
                                                 .follows = !request->once,
                                                 .duration = request->invocation.duration,
                                                 .warner = messages_warner});
}

static struct error *perform(const struct topic *topic, struct request *request)
{
    if (is_debug(topic))
        return debug(request);
    return topic->show || is_stopped(request) ? show(topic, request) : follow_log(request);
}

int kernel_command(int count, char **words)
{
    struct request request = {0};
    const struct flag flags[] = {
        {"--stacks", &request.with_stacks},
        {"--new", &request.only_new},
        {"--once", &request.once},
        {"--remote", .values = &request.remotes},
        {"--vmcore", .values = &request.dumps, .names_input = true},
        {"--commands", .values = &request.command_files},
        {"--modules", .values = &request.module_folders},
        {0},
    };
    const struct subcommand subcommand = {help, flags, .watches = true, .runs_nothing = true, .takes_words = true};
    int status = 0;
    if (subcommand_parse(&subcommand, count, words, &request.invocation, &status)) {
        const struct topic *topic = topics;
        struct error *misuse = check_usage(&request, &topic);
        status = misuse ? subcommand_misuse(words[0], misuse) : messages_fail(perform(topic, &request), false);
    }
    invocation_free(&request.invocation);
    return status;
}
