/* fathom kernel: its flags, its help and its output. */
#include "base/quantity.h"
#include "base/spelling.h"
#include "cli/commands/commands.h"
#include "cli/messages.h"
#include "cli/subcommand_flags.h"
#include "tools/kernel/kernel_view.h"
#include "tools/kernel/log.h"

enum { USUAL_WORDS = 16, MOST_WORDS = 1 << 20 };

static const char help[] =
    "Usage: fathom kernel COMMAND [--json] [-o FILE]\n"
    "\n"
    "Looks into the running kernel, and changes nothing.\n"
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
    "\n"
    "An ADDRESS is a number, or [MODULE`]SYMBOL[+OFFSET].\n"
    "\n"
    "For example, to see the kernel's name and release:\n"
    "  fathom kernel print struct uts_namespace init_uts_ns\n";

struct request {
    struct invocation invocation;
    struct strings operands; /* after the command's name */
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
    return kernel_report_code(view, request->operands.items[0]);
}

static const struct topic {
    const char *name;
    struct error *(*show)(struct kernel_view *view, const struct request *request); /* NULL for the log */
    const char *needs; /* in words, if it cannot do without an operand */
    size_t most_operands;
} topics[] = {
    {"ps", show_tasks},
    {"syscalls", show_syscalls},
    {"print", show_object, "a type, a symbol, or a type and an address", SIZE_MAX},
    {"memory", show_words, "an address", 2},
    {"dis", show_code, "a function", 1},
    {"log"},
};

static struct error *find_topic(const struct strings *words, const struct topic **out)
{
    if (words->count == 0)
        return error_new("say what to look at: ps, syscalls, print, memory, dis or log");
    struct spelling spelling = {.written = words->items[0]};
    for (*out = topics; *out < topics + COUNT_OF(topics); ++*out) {
        if (string_equals((*out)->name, spelling.written))
            return NULL;
        spelling_consider(&spelling, (*out)->name);
    }
    struct error *error = error_new("there is no command \"kernel %s\"", spelling.written);
    return spelling.best ? error_advise(error, "did you mean %s?", spelling.best) : error;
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
    if (topic->show && (invocation->duration || request->only_new || request->once))
        return error_new("--duration, --new and --once are only for log");
    if (topic->show == show_words && operands->count == 2 &&
        (!quantity_count(operands->items[1], &request->word_count) || request->word_count - 1 >= MOST_WORDS))
        return error_new("the count must be from 1 to %d, not \"%s\"", MOST_WORDS, operands->items[1]);
    return NULL;
}

static struct error *show(const struct topic *topic, const struct request *request)
{
    SCOPED(kernel_view_close) struct kernel_view view;
    kernel_view_open(&view, invocation_reports_json(&request->invocation), messages_warner);
    TRY(topic->show(&view, request));
    kernel_view_finish(&view);
    return subcommand_write(request->invocation.output_path, view.printer.text.bytes, view.printer.text.length);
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

int kernel_command(int count, char **words)
{
    struct request request = {.word_count = USUAL_WORDS};
    const struct flag flags[] = {
        {"--stacks", &request.with_stacks}, {"--new", &request.only_new}, {"--once", &request.once}, {0}};
    const struct subcommand subcommand = {help, flags, .watches = true, .runs_nothing = true, .takes_words = true};
    int status = 0;
    if (subcommand_parse(&subcommand, count, words, &request.invocation, &status)) {
        const struct topic *topic = topics;
        struct error *misuse = check_usage(&request, &topic);
        status = misuse ? subcommand_misuse(words[0], misuse)
                        : messages_fail(topic->show ? show(topic, &request) : follow_log(&request), false);
    }
    invocation_free(&request.invocation);
    return status;
}
