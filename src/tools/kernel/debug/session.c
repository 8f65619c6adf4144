#include "tools/kernel/debug/session.h"

#include "machine/stack_frame.h"
#include "output/escape.h"
#include "tools/kernel/named_stack.h"

#include <errno.h>
#include <string.h>

/* A kernel that has panicked is most interesting where it did. */
struct error *session_open(struct debug_session *session, struct stopped_target *target,
                           const struct strings *module_folders, struct warner warner)
{
    struct stopped_kernel *kernel = target->kernel;
    size_t cpu_count = kernel->reader.space.machine->cpu_count;
    *session = (struct debug_session){target, .sources = {kernel, *module_folders, warner}, .interrupts = -1};
    kernel_view_open(&session->view, kernel, false, warner);
    session->is_noticed = ARENA_ARRAY(&session->arena, bool, cpu_count);
    TRY(stopped_target_separate_interrupts(target, &session->interrupts));
    int panicked = stopped_kernel_panicked_cpu(kernel);
    size_t chosen = 0;
    for (size_t index = 0; index < cpu_count && panicked >= 0; index++) {
        TRY(stopped_kernel_cpu(kernel, index, &session->cpu));
        chosen = session->cpu.number == panicked ? index : chosen;
    }
    TRY(session_select_cpu(session, chosen));
    session_note_call(session);
    text_format(&session->view.printer.text, "Linux %s, with %zu CPU%s, %s.\n", kernel->release, cpu_count,
                cpu_count == 1 ? "" : "s",
                panicked >= 0  ? "has panicked"
                : target->dump ? "in a dump"
                               : "is stopped");
    TRY(session_add_location(session, &session->cpu));
    session_add_code(session, false, false);
    return NULL;
}

void session_close(struct debug_session *session)
{
    module_sources_free(&session->sources);
    kernel_view_close(&session->view);
    descriptor_close(&session->interrupts);
    arena_free(&session->arena);
}

struct error *session_select_cpu(struct debug_session *session, size_t index)
{
    session->cpu_index = index;
    session->is_noticed[index] = true;
    return stopped_kernel_cpu(session->target->kernel, index, &session->cpu);
}

/* A name may now mean a type of another module, or none. */
struct error *session_update_modules(struct debug_session *session, uint64_t newcomer)
{
    struct loaded_modules *modules = &session->target->kernel->modules;
    uint64_t generation = modules->generation;
    struct error *error = loaded_modules_update(modules, newcomer);
    if (generation != modules->generation)
        session->view.types.by_name = (struct table){0};
    if (!error || error->number != EFAULT)
        return error;
    warn_user(&session->view.warner, "%s", error->message);
    error_free(error);
    return NULL;
}

void session_note_call(struct debug_session *session)
{
    struct entered_call call = {session_pc(session), session_sp(session) + ENTRY_SP_TO_CFA};
    bool is_at_entry = function_point_at(&session->view, session_pc(session)) == POINT_OF_ENTRY;
    uint64_t ended = is_at_entry ? call.frame_address : session_sp(session);
    while (session->calls.count && session->calls.items[session->calls.count - 1].frame_address <= ended)
        session->calls.count--;
    if (is_at_entry) {
        function_read_arguments(&session->view, &session->cpu.state, call.arguments);
        VECTOR_PUSH(&session->arena, &session->calls, call);
    }
}

/* A function's cold part has its name and a suffix. */
static bool is_same_function(struct kernel_view *view, uint64_t first, uint64_t second)
{
    const char *one = kernel_image_symbolize(view->image, first).symbol;
    const char *other = kernel_image_symbolize(view->image, second).symbol;
    return one && other && string_starts_with(other, one) &&
           (!other[strlen(one)] || string_starts_with(other + strlen(one), ".cold"));
}

const struct entered_call *session_current_call(struct debug_session *session)
{
    const struct entered_call *call = session->calls.count ? &session->calls.items[session->calls.count - 1] : NULL;
    return call && is_same_function(&session->view, call->function, session_pc(session)) ? call : NULL;
}

static struct named_stack name_place(struct debug_session *session, const struct stopped_cpu *cpu)
{
    struct kernel_frame frame = {cpu->state.registers, 0, true, cpu->state.is_in_user_mode, -1};
    struct named_stack place = named_stack_of(&session->view, &session->sources, &(struct kernel_stack){&frame, 1});
    /* What is inlined from a header is left out, as it is from stepping. */
    size_t shown = 1;
    for (const struct named_frame *outer = &place.items[place.count - 1];
         shown < place.count && string_equals((outer - shown)->source.file, outer->source.file);)
        shown++;
    return (struct named_stack){place.items + place.count - shown, shown};
}

static void add_function(struct debug_session *session, const struct named_stack *place)
{
    struct kernel_view *view = &session->view;
    VECTOR_EACH(frame, place)
        text_format(&view->printer.text, "%s%s", named_frame_words(frame, &view->arena),
                    frame->is_inlined ? ", in " : "\n");
}

struct error *session_add_location(struct debug_session *session, const struct stopped_cpu *cpu)
{
    struct kernel_view *view = &session->view;
    if (cpu->number < 0) {
        text_add(&view->printer.text, "a CPU that the kernel has not started\n");
        return NULL;
    }
    text_format(&view->printer.text, "CPU %d, %s, in ", cpu->number, kernel_task_words(view, cpu->task));
    struct named_stack place = name_place(session, cpu);
    add_function(session, &place);
    return kernel_reader_outcome(&view->stopped->reader);
}

void session_add_code(struct debug_session *session, bool with_function, bool as_instruction)
{
    struct kernel_view *view = &session->view;
    struct named_stack place = name_place(session, &session->cpu);
    const struct source_place *source = &place.items[0].source;
    const char *line = source->file && !as_instruction ? module_sources_text(source, &view->arena) : NULL;
    if (with_function || (source->file && !line && !as_instruction))
        add_function(session, &place);
    if (line) {
        text_format(&view->printer.text, "%5d  ", source->line);
        escape_for_terminal(&view->printer.text, line, strlen(line));
        text_add(&view->printer.text, "\n");
    } else {
        kernel_report_instruction(view, session_pc(session));
    }
}
