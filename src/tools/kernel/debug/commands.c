#include "tools/kernel/debug/commands.h"

#include "base/quantity.h"
#include "base/spelling.h"
#include "output/escape.h"
#include "tools/kernel/debug/expression.h"
#include "tools/kernel/debug/print_value.h"
#include "tools/kernel/debug/stepping.h"
#include "tools/kernel/log.h"
#include "tools/kernel/named_stack.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_STEPS = 100000 };

static const char spaces[] = " \t";

struct call {
    struct runner *runner;
    struct debug_session *session;
    struct kernel_view *view;
    const char *name;
    char *rest; /* of the line, without spaces at its ends */
    struct strings words;
};

static char *trim(char *text)
{
    text += strspn(text, spaces);
    for (size_t length = strlen(text); length && strchr(spaces, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* Cuts the line at the word "if". */
static struct error *split_condition(struct call *call, const char **out)
{
    for (char *word = call->rest; (word = strstr(word, "if")); word++) {
        if ((word > call->rest && !strchr(spaces, word[-1])) || isalnum((unsigned char)word[2]) || word[2] == '_')
            continue;
        *out = trim(word + 2);
        *word = '\0';
        call->rest = trim(call->rest);
        return *call->rest && **out ? NULL : error_new("write %s PLACE if EXPRESSION", call->name);
    }
    return NULL;
}

static struct error *do_break(struct call *call)
{
    const char *condition = NULL;
    TRY(split_condition(call, &condition));
    if (*call->rest)
        return (string_equals(call->name, "watch") ? breakpoints_add_watch : breakpoints_add)(call->session, call->rest,
                                                                                              condition);
    breakpoints_list(call->session);
    return NULL;
}

static struct error *do_delete(struct call *call)
{
    VECTOR_EACH(word, &call->words) {
        uint64_t number = 0;
        if (!quantity_count(*word, &number) || !number)
            return error_new("\"%s\" is not the number of a breakpoint; break alone lists them", *word);
        TRY(breakpoints_delete(call->session, number));
    }
    return call->words.count ? NULL : breakpoints_delete(call->session, 0);
}

static struct error *do_continue(struct call *call)
{
    return stepping_continue(call->runner);
}

static struct error *do_step(struct call *call)
{
    struct step_request request = {string_starts_with(call->name, "step"), string_ends_with(call->name, "i"), 1};
    if (*call->rest && (!quantity_count(call->rest, &request.count) || request.count - 1 >= MOST_STEPS))
        return error_new("the count must be from 1 to %d, not \"%s\"", MOST_STEPS, call->rest);
    return stepping_step(call->runner, request);
}

static struct error *do_finish(struct call *call)
{
    return stepping_finish(call->runner);
}

/* What is not D may be what fathom kernel print takes. */
static struct error *do_print(struct call *call)
{
    struct kernel_view *view = call->view;
    const struct entered_call *entered = session_current_call(call->session);
    struct signature signature = function_signature(view, entered ? entered->function : 0, &view->arena);
    const struct node *node = NULL;
    struct error *error = expression_check(view, call->rest, entered ? &signature : NULL, &view->arena, &node);
    if (!error)
        return print_value(&(struct moment){view, &call->session->cpu, entered ? entered->arguments : NULL}, node);
    bool may_be_object =
        error->tag && (string_equals(error->tag, "D_SYNTAX") || string_equals(error->tag, "D_IDENT_UNDEF"));
    if (!may_be_object)
        return error;
    struct error *other = kernel_report_object(view, &call->words);
    if (other && other->number != EFAULT)
        return error_first(error, other);
    error_free(error);
    return other;
}

static struct error *do_stack(struct call *call)
{
    struct kernel_stack stack;
    TRY(stopped_kernel_cpu_stack(call->view->stopped, &call->session->cpu.state, MOST_KERNEL_FRAMES, &call->view->arena,
                                 &stack));
    struct named_stack named = named_stack_of(call->view, &call->session->sources, &stack);
    named_stack_add_text(call->view, &named);
    return NULL;
}

static struct error *do_registers(struct call *call)
{
    kernel_report_registers(call->view, &call->session->cpu.state.registers);
    text_format(&call->view->printer.text, "  flags %016" PRIx64 "\n", call->session->cpu.state.flags);
    return NULL;
}

static struct error *do_cpu(struct call *call)
{
    struct debug_session *session = call->session;
    uint64_t wanted = 0;
    bool is_number = quantity_count(call->rest, &wanted);
    for (size_t index = 0; index < call->view->stopped->reader.space.machine->cpu_count; index++) {
        struct stopped_cpu cpu;
        TRY(stopped_kernel_cpu(call->view->stopped, index, &cpu));
        if (!*call->rest) {
            text_add(&call->view->printer.text, index == session->cpu_index ? "* " : "  ");
            TRY(session_add_location(session, &cpu));
        } else if (is_number && cpu.number >= 0 && (uint64_t)cpu.number == wanted) {
            session->calls.count = index == session->cpu_index ? session->calls.count : 0;
            TRY(session_select_cpu(session, index));
            session_note_call(session);
            TRY(session_add_location(session, &cpu));
            session_add_code(session, false, false);
            return NULL;
        }
    }
    return *call->rest ? error_new("there is no CPU %s; cpu alone lists them", call->rest) : NULL;
}

static struct error *do_ps(struct call *call)
{
    pid_t process = 0;
    bool with_stacks = false;
    VECTOR_EACH(word, &call->words) {
        if (string_equals(*word, "--stacks"))
            with_stacks = true;
        else if (!string_equals(*word, "-p") || ++word == call->words.items + call->words.count ||
                 !quantity_process(*word, &process))
            return error_new("write ps [-p PID] [--stacks]");
    }
    return kernel_report_tasks(call->view, process, with_stacks);
}

static struct error *do_syscalls(struct call *call)
{
    return kernel_report_syscalls(call->view);
}

static struct error *do_memory(struct call *call)
{
    uint64_t count = 0;
    TRY(kernel_word_count(call->words.count == 2 ? call->words.items[1] : NULL, &count));
    return kernel_report_words(call->view, call->words.items[0], count);
}

static struct error *do_dis(struct call *call)
{
    uint64_t pc = session_pc(call->session);
    return kernel_report_code(call->view, *call->rest ? call->rest : arena_format(&call->view->arena, "0x%" PRIx64, pc),
                              pc);
}

static struct error *do_log(struct call *call)
{
    return kernel_log_read(&call->view->stopped->reader, false, &call->view->printer.text);
}

/* The command may have run the guest, or reset it. */
static struct error *do_monitor(struct call *call)
{
    struct debug_session *session = call->session;
    SCOPED(text_free) struct text output = {0};
    struct error *error = qemu_stub_monitor(session->target->stub, call->rest, &output);
    for (char *rest = output.bytes; rest;) {
        const char *piece = strsep(&rest, "\r");
        escape_for_terminal(&call->view->printer.text, piece, strlen(piece));
    }
    return error ?: run_catch_up(call->runner);
}

static struct error *do_quit(struct call *call)
{
    call->session->is_over = true;
    return NULL;
}

static struct error *do_help(struct call *call);

enum { ANY = UINT8_MAX };

static const struct command {
    const char *name, *alias;
    struct error *(*run)(struct call *call);
    uint8_t least_words, most_words;
    bool needs_guest;
    const char *usage, *summary;
} commands[] = {
    {"break", "b", do_break, 0, ANY, true, "[PLACE [if EXPRESSION]]",
     "stop at [MODULE`]FUNCTION[+OFFSET], an address or FILE:LINE; or list them"},
    {"watch", "w", do_break, 1, ANY, true, "OBJECT [if EXPRESSION]",
     "stop after a write to a symbol, an address or an expression"},
    {"delete", "d", do_delete, 0, ANY, true, "[NUMBER...]", "remove these breakpoints and watchpoints, or all"},
    {"continue", "c", do_continue, 0, 0, true, "", "run until one of them, or Ctrl-C"},
    {"step", "s", do_step, 0, 1, true, "[COUNT]", "run one source line, or without those one instruction"},
    {"next", "n", do_step, 0, 1, true, "[COUNT]", "the same, over calls"},
    {"stepi", "si", do_step, 0, 1, true, "[COUNT]", "run one instruction"},
    {"nexti", "ni", do_step, 0, 1, true, "[COUNT]", "the same, over calls"},
    {"finish", "", do_finish, 0, 0, true, "", "run until this function returns"},
    {"print", "p", do_print, 1, ANY, false, "EXPRESSION", "its value, in D; or a TYPE, a SYMBOL, or TYPE ADDRESS"},
    {"stack", "bt", do_stack, 0, 0, false, "", "this CPU's stack"},
    {"registers", "", do_registers, 0, 0, false, "", "this CPU's registers"},
    {"cpu", "", do_cpu, 0, 1, false, "[NUMBER]", "choose a CPU, or list them"},
    {"ps", "", do_ps, 0, 3, false, "[-p PID] [--stacks]", "the kernel's list of tasks"},
    {"syscalls", "", do_syscalls, 0, 0, false, "", "each system call's handler"},
    {"memory", "", do_memory, 1, 2, false, "ADDRESS [COUNT]", "words, with the symbols that they point at"},
    {"dis", "", do_dis, 0, 1, false, "[FUNCTION]", "its code, or this function's"},
    {"log", "", do_log, 0, 0, false, "", "the kernel's messages"},
    {"monitor", "", do_monitor, 1, ANY, true, "COMMAND", "a command of QEMU's monitor, such as dump-guest-memory FILE"},
    {"help", "h", do_help, 0, 1, false, "", "this list"},
    {"quit", "q", do_quit, 0, 0, false, "", "remove all breakpoints, let the guest run on, and end"},
};

static struct error *do_help(struct call *call)
{
    for (const struct command *command = commands; command < commands + COUNT_OF(commands); command++)
        text_format(&call->view->printer.text, "  %-3s %-30s %s\n", command->alias,
                    arena_format(&call->view->arena, "%s %s", command->name, command->usage), command->summary);
    return NULL;
}

static size_t name_length(const char *line)
{
    return strcspn(line, " \t(*");
}

/* By its name, its alias, or a start that only its name has. */
static const struct command *find_command(const char *line)
{
    line += strspn(line, spaces);
    size_t length = name_length(line);
    const struct command *found = NULL;
    size_t count = 0;
    for (const struct command *command = commands; length && command < commands + COUNT_OF(commands); command++) {
        bool starts_name = strncmp(command->name, line, length) == 0;
        if ((starts_name && !command->name[length]) ||
            (strncmp(command->alias, line, length) == 0 && !command->alias[length]))
            return command;
        found = starts_name ? command : found;
        count += starts_name;
    }
    return count == 1 ? found : NULL;
}

static struct error *unknown_command(const char *line, struct arena *arena)
{
    struct spelling spelling = {.written = arena_copy(arena, line, strcspn(line, spaces))};
    for (size_t index = 0; index < COUNT_OF(commands); index++)
        spelling_consider(&spelling, commands[index].name);
    struct error *error = error_new("there is no command \"%s\"", spelling.written);
    return spelling.best ? error_advise(error, "did you mean %s?", spelling.best)
                         : error_advise(error, "help lists them");
}

struct error *debug_command_run(struct runner *runner, const char *line)
{
    struct debug_session *session = runner->session;
    struct arena *arena = &session->view.arena;
    arena_free(arena);
    char *text = trim(arena_string(arena, line));
    if (!*text || *text == '#')
        return NULL;
    const struct command *command = find_command(text);
    if (!command)
        return unknown_command(text, arena);
    if (command->needs_guest && !session->target->stub)
        return error_new("%s needs a guest, and this is a dump", command->name);
    struct call call = {runner, session, &session->view, command->name, trim(text + name_length(text))};
    char *rest = arena_string(arena, call.rest);
    for (const char *word; (word = strtok_r(NULL, spaces, &rest));)
        VECTOR_PUSH(arena, &call.words, word);
    if (call.words.count < command->least_words ||
        (command->most_words != ANY && call.words.count > command->most_words))
        return error_new("write %s%s%s", command->name, *command->usage ? " " : " alone", command->usage);
    return command->run(&call);
}

bool debug_command_repeats(const char *line)
{
    const struct command *command = find_command(line);
    return command && command->run == do_step;
}

const char *debug_command_of(const char *line)
{
    const struct command *command = find_command(line);
    return command ? command->name : NULL;
}

const char *debug_command_name(size_t index)
{
    return index < COUNT_OF(commands) ? commands[index].name : NULL;
}
