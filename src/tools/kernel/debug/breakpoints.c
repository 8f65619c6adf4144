#include "tools/kernel/debug/breakpoints.h"

#include "base/quantity.h"
#include "base/spelling.h"
#include "output/text/typed.h"
#include "tools/kernel/debug/expression.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_WATCH = 8, SLIP_DISTANCE = 2, ADDRESS_DIGITS = 16 };

struct breakpoint_site {
    uint64_t address;
    const struct node *condition; /* NULL if there is none, or it does not fit here */
};

struct breakpoint {
    unsigned number;
    uint64_t stops;
    const char *written, *condition;
    const char *module; /* to which it is confined, or in which the watched object lies; or NULL */
    const char *function, *file;
    uint64_t offset; /* from the function; the line in the file; or without either, the address */

    const struct type *watched_type; /* NULL unless it is a watchpoint */
    uint64_t watched_value;

    struct {
        VECTOR_OF(struct breakpoint_site);
    } sites;
    struct arena site_arena, arena;
};

struct breakpoints {
    VECTOR_OF(struct breakpoint *);
    unsigned last_number;
    uint64_t generation; /* of the list of modules, when they were placed */
    struct arena arena;
};

struct breakpoints *breakpoints_create(void)
{
    return memory_allocate(1, sizeof(struct breakpoints));
}

static void breakpoint_free(struct breakpoint *breakpoint)
{
    arena_free(&breakpoint->site_arena);
    arena_free(&breakpoint->arena);
    free(breakpoint);
}

void breakpoints_destroy(struct breakpoints *breakpoints)
{
    VECTOR_EACH(each, breakpoints)
        breakpoint_free(*each);
    arena_free(&breakpoints->arena);
    free(breakpoints);
}

static struct error *add_site(struct kernel_view *view, struct breakpoint *breakpoint, uint64_t address)
{
    struct arena *arena = &breakpoint->site_arena;
    enum function_point point = breakpoint->watched_type ? POINT_OF_BODY : function_point_at(view, address);
    if (point == POINT_OF_NO_INSTRUCTION && (breakpoint->function || kernel_view_name(view, address)))
        return error_new("no instruction starts at %s; dis shows where they do", breakpoint->written);
    struct breakpoint_site site = {address};
    struct error *error = NULL;
    if (breakpoint->condition) {
        struct signature signature = function_signature(view, address, arena);
        error = expression_check_condition(view, breakpoint->condition, point == POINT_OF_ENTRY ? &signature : NULL,
                                           arena, &site.condition);
    }
    VECTOR_PUSH(arena, &breakpoint->sites, site);
    return error;
}

/* The compiler's copies of a function stand in for it, but an offset fits only the function itself. */
static bool is_named(const struct breakpoint *breakpoint, const struct kernel_symbol *symbol)
{
    if (!string_starts_with(symbol->name, breakpoint->function) ||
        (breakpoint->module && !string_equals(breakpoint->module, symbol->module)))
        return false;
    const char *suffix = symbol->name + strlen(breakpoint->function);
    return !*suffix || (!breakpoint->offset && !strstr(suffix, ".cold") && !strstr(suffix, ".part") &&
                        (string_starts_with(suffix, ".isra") || string_starts_with(suffix, ".constprop") ||
                         string_starts_with(suffix, ".llvm")));
}

static struct line_addresses find_addresses(struct debug_session *session, const struct breakpoint *breakpoint)
{
    const struct loaded_modules *modules = &session->target->kernel->modules;
    struct arena *arena = &session->view.arena;
    struct line_addresses found = {0};
    struct kernel_symbol symbol;
    for (size_t index = 0; breakpoint->function && kallsyms_at(modules->symbols, index, &symbol); index++)
        if (symbol.is_code && is_named(breakpoint, &symbol))
            VECTOR_PUSH(arena, &found, symbol.address + breakpoint->offset);
    for (size_t index = 0; breakpoint->file && index < modules->count; index++) {
        struct module_lines *lines = module_sources_lines(&session->sources, modules->items[index]);
        if (lines)
            module_lines_find(lines, breakpoint->file, (int)breakpoint->offset, arena, &found);
    }
    if (!breakpoint->function && !breakpoint->file)
        VECTOR_PUSH(arena, &found, breakpoint->offset);
    return found;
}

static struct error *place(struct debug_session *session, struct breakpoint *breakpoint)
{
    arena_free(&breakpoint->site_arena);
    memset(&breakpoint->sites, 0, sizeof breakpoint->sites);
    struct line_addresses found = find_addresses(session, breakpoint);
    struct error *error = NULL;
    VECTOR_EACH(address, &found)
        error = error_first(error, add_site(&session->view, breakpoint, *address));
    return error;
}

static bool is_address(const char *text)
{
    return isdigit((unsigned char)*text) ||
           (strlen(text) == ADDRESS_DIGITS && strspn(text, "0123456789abcdefABCDEF") == ADDRESS_DIGITS);
}

static struct error *parse_place(struct kernel_view *view, struct breakpoint *breakpoint)
{
    char *text = arena_string(&breakpoint->arena, breakpoint->written);
    char *colon = strrchr(text, ':');
    if (colon) {
        *colon = '\0';
        breakpoint->file = text;
        bool is_line = *text && quantity_count(colon + 1, &breakpoint->offset) && breakpoint->offset - 1 < INT32_MAX;
        return is_line ? NULL : error_new("write a line as FILE:LINE, and a module's function as MODULE`FUNCTION");
    }
    if (is_address(text)) {
        TRY(kernel_view_address(view, text, &breakpoint->offset));
        bool is_code = breakpoint->offset > INT64_MAX &&
                       kernel_view_decode(view, breakpoint->offset, &(struct machine_instruction){0});
        return is_code ? NULL : error_new("the kernel has no code at %s", text);
    }
    if (strchr(text, '`')) {
        char *module = strsep(&text, "`");
        for (char *hyphen; (hyphen = strchr(module, '-'));)
            *hyphen = '_';
        breakpoint->module = *module ? module : NULL;
    }
    breakpoint->function = strsep(&text, "+");
    if (!*breakpoint->function || strpbrk(breakpoint->function, " \t()*"))
        return error_new("\"%s\" is no function, address or FILE:LINE", breakpoint->written);
    return !text || quantity_count(text, &breakpoint->offset) ? NULL : error_new("\"%s\" is not an offset", text);
}

/* Gives the advice for a breakpoint that has no site yet, or fails if it never can have. */
static struct error *explain_wait(struct debug_session *session, const struct breakpoint *breakpoint, const char **out)
{
    struct kernel_view *view = &session->view;
    struct spelling spelling = {.written = breakpoint->function};
    struct kernel_symbol symbol;
    for (size_t index = 0; breakpoint->function && kallsyms_at(view->stopped->modules.symbols, index, &symbol);
         index++) {
        if (is_named(breakpoint, &symbol))
            return error_new("%s is not a function; watch stops when a variable is written", breakpoint->written);
        if (symbol.is_code && (!breakpoint->module || string_equals(breakpoint->module, symbol.module)))
            spelling_consider(&spelling, symbol.name);
    }
    *out = spelling.best && spelling.distance <= SLIP_DISTANCE
               ? arena_format(&view->arena, " Or did you mean %s?", spelling.best)
               : "";
    if (breakpoint->module && string_equals(breakpoint->module, KERNEL_ITSELF))
        return error_new("the kernel has no function %s; it may have been inlined.%s", breakpoint->function, *out);
    /* The types are not known yet, but the grammar is, unless a parenthesis starts a cast to one of them. */
    const struct node *node = NULL;
    struct error *error =
        breakpoint->condition ? expression_check(view, breakpoint->condition, NULL, &view->arena, &node) : NULL;
    if (error && error->tag && string_equals(error->tag, "D_SYNTAX") && !strchr(breakpoint->condition, '('))
        return error;
    error_free(error);
    return NULL;
}

static struct breakpoint *breakpoint_create(const char *written, const char *condition)
{
    struct breakpoint *breakpoint = memory_allocate(1, sizeof *breakpoint);
    breakpoint->written = arena_string(&breakpoint->arena, written);
    breakpoint->condition = condition ? arena_string(&breakpoint->arena, condition) : NULL;
    return breakpoint;
}

static const char *kind_of(const struct breakpoint *breakpoint)
{
    return breakpoint->watched_type ? "Watchpoint" : "Breakpoint";
}

static void describe(struct kernel_view *view, const struct breakpoint *breakpoint)
{
    struct text *text = &view->printer.text;
    text_format(text, "%s %u ", kind_of(breakpoint), breakpoint->number);
    if (breakpoint->watched_type)
        text_format(text, "on %s, %" PRIu64 " bytes at 0x%" PRIx64, breakpoint->written,
                    type_size(breakpoint->watched_type), breakpoint->offset);
    else if (!breakpoint->sites.count)
        text_format(text, "waits for a module to load that has %s", breakpoint->written);
    for (size_t index = 0; !breakpoint->watched_type && index < breakpoint->sites.count; index++)
        text_format(text, "%s %s", index ? "," : "at",
                    kernel_view_name(view, breakpoint->sites.items[index].address) ?: breakpoint->written);
    if (breakpoint->condition)
        text_format(text, ", if %s", breakpoint->condition);
    if (breakpoint->stops)
        text_format(text, "; it has stopped the guest %" PRIu64 " time%s", breakpoint->stops,
                    breakpoint->stops > 1 ? "s" : "");
}

static struct error *adopt(struct debug_session *session, struct breakpoint *breakpoint, struct error *error,
                           const char *advice)
{
    struct breakpoints *breakpoints = session->breakpoints;
    if (error) {
        breakpoint_free(breakpoint);
        return error;
    }
    breakpoint->number = ++breakpoints->last_number;
    VECTOR_PUSH(&breakpoints->arena, breakpoints, breakpoint);
    describe(&session->view, breakpoint);
    text_format(&session->view.printer.text, ".%s\n", advice);
    return NULL;
}

struct error *breakpoints_add(struct debug_session *session, const char *written, const char *condition)
{
    struct breakpoint *breakpoint = breakpoint_create(written, condition);
    const char *advice = "";
    struct error *error = parse_place(&session->view, breakpoint) ?: place(session, breakpoint);
    if (!error && !breakpoint->sites.count)
        error = explain_wait(session, breakpoint, &advice);
    return adopt(session, breakpoint, error, advice);
}

/* Of a symbol or an address, whose type may not be known. */
static struct error *find_plain_object(struct kernel_view *view, struct breakpoint *breakpoint)
{
    TRY(kernel_view_address(view, breakpoint->written, &breakpoint->offset));
    struct symbolic_address symbol = kernel_image_symbolize(view->image, breakpoint->offset);
    const char *tick = strchr(breakpoint->written, '`');
    if (symbol.symbol && !symbol.offset)
        TRY(kernel_symbol_type(view, tick ? tick + 1 : breakpoint->written, breakpoint->offset,
                               &breakpoint->watched_type));
    uint64_t room = kallsyms_extent(view->stopped->modules.symbols, breakpoint->offset) ?: LARGEST_WATCH;
    const struct type *const guesses[] = {&type_unsigned_long, &type_unsigned_int, &type_unsigned_short,
                                          &type_unsigned_char};
    for (size_t index = 0; !breakpoint->watched_type; index++)
        if (guesses[index]->size <= room && breakpoint->offset % guesses[index]->size == 0)
            breakpoint->watched_type = guesses[index];
    return NULL;
}

static struct error *find_object(struct debug_session *session, struct breakpoint *breakpoint)
{
    struct kernel_view *view = &session->view;
    const char *text = breakpoint->written;
    if (!text[strspn(text, "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_`+")])
        return find_plain_object(view, breakpoint);
    const struct entered_call *call = session_current_call(session);
    struct signature signature = function_signature(view, call ? call->function : 0, &view->arena);
    const struct node *node = NULL;
    struct evaluated value;
    TRY(expression_check(view, text, call ? &signature : NULL, &breakpoint->arena, &node));
    struct error *error = evaluate(&(struct moment){view, &session->cpu, call ? call->arguments : NULL}, node, &value);
    text_free(&value.bytes);
    breakpoint->offset = value.address;
    breakpoint->watched_type = node->type;
    return error || value.address ? error : error_new("%s has no address of its own, and cannot be watched", text);
}

static struct error *prepare_watch(struct debug_session *session, struct breakpoint *breakpoint)
{
    struct kernel_view *view = &session->view;
    TRY(find_object(session, breakpoint));
    uint64_t size = type_size(breakpoint->watched_type);
    if (size - 1 >= LARGEST_WATCH)
        return error_new("%s has %" PRIu64 " bytes, and from 1 to %d can be watched; choose a member",
                         breakpoint->written, size, LARGEST_WATCH);
    if (breakpoint->offset <= INT64_MAX)
        return error_new("0x%" PRIx64 " is not a kernel address", breakpoint->offset);
    const struct loaded_module *module = loaded_module_at(&view->stopped->modules, breakpoint->offset);
    breakpoint->module = module ? arena_string(&breakpoint->arena, module->name) : NULL;
    TRY(kernel_view_read(view, breakpoint->offset, &breakpoint->watched_value, size));
    return place(session, breakpoint);
}

struct error *breakpoints_add_watch(struct debug_session *session, const char *object, const char *condition)
{
    struct breakpoint *breakpoint = breakpoint_create(object, condition);
    return adopt(session, breakpoint, prepare_watch(session, breakpoint), "");
}

struct error *breakpoints_delete(struct debug_session *session, uint64_t number)
{
    struct breakpoints *breakpoints = session->breakpoints;
    size_t before = breakpoints->count;
    breakpoints->count = 0;
    for (size_t index = 0; index < before; index++) {
        if (number && breakpoints->items[index]->number != number)
            breakpoints->items[breakpoints->count++] = breakpoints->items[index];
        else
            breakpoint_free(breakpoints->items[index]);
    }
    return number && breakpoints->count == before ? error_new("there is no breakpoint or watchpoint %" PRIu64, number)
                                                  : NULL;
}

void breakpoints_list(struct debug_session *session)
{
    VECTOR_EACH(each, session->breakpoints) {
        describe(&session->view, *each);
        text_add(&session->view.printer.text, ".\n");
    }
    if (!session->breakpoints->count)
        text_add(&session->view.printer.text, "There are no breakpoints or watchpoints.\n");
}

/* A module that has just come still has all its functions, so one that is missing then will never be there. */
static struct error *place_again(struct debug_session *session, struct breakpoint *breakpoint)
{
    const struct loaded_modules *modules = &session->target->kernel->modules;
    const struct loaded_module *module = breakpoint->module ? loaded_module_named(modules, breakpoint->module) : NULL;
    bool has_come = module && module->is_newcomer;
    if (breakpoint->watched_type) {
        if (!breakpoint->module || (module && module == loaded_module_at(modules, breakpoint->offset) && !has_come))
            return NULL;
        warn_user(&session->view.warner, "watchpoint %u is deleted, since %s has been freed", breakpoint->number,
                  breakpoint->written);
        return breakpoints_delete(session, breakpoint->number);
    }
    struct error *error = place(session, breakpoint);
    if (!error && has_come && !breakpoint->sites.count)
        error = error_new("%s has no function %s; it may have been inlined", module->name, breakpoint->function);
    return error_prefix(error, "breakpoint %u", breakpoint->number);
}

struct error *breakpoints_follow_modules(struct debug_session *session, uint64_t newcomer)
{
    struct breakpoints *breakpoints = session->breakpoints;
    uint64_t generation = breakpoints->generation;
    TRY(session_update_modules(session, newcomer));
    breakpoints->generation = session->target->kernel->modules.generation;
    struct error *error = NULL;
    for (size_t index = breakpoints->count; generation != breakpoints->generation && index--;)
        error = error_first(place_again(session, breakpoints->items[index]), error);
    return error;
}

void breakpoints_add_traps(const struct debug_session *session, struct arena *arena, struct guest_traps *out)
{
    VECTOR_EACH(each, session->breakpoints)
        VECTOR_EACH(site, &(*each)->sites)
            VECTOR_PUSH(
                arena, out,
                (struct guest_trap){site->address, (*each)->watched_type ? type_size((*each)->watched_type) : 0});
}

bool breakpoints_have(const struct debug_session *session, uint64_t address)
{
    VECTOR_EACH(each, session->breakpoints)
        VECTOR_EACH(site, &(*each)->sites)
            if (site->address == address)
                return true;
    return false;
}

static bool holds(struct debug_session *session, const struct breakpoint *breakpoint,
                  const struct breakpoint_site *site)
{
    if (!site->condition)
        return true;
    uint64_t arguments[PROBE_ARGUMENT_LIMIT];
    struct evaluated value;
    function_read_arguments(&session->view, &session->cpu.state, arguments);
    struct error *error = evaluate(&(struct moment){&session->view, &session->cpu, arguments}, site->condition, &value);
    text_free(&value.bytes);
    if (error && !qemu_stub_is_lost(session->target->stub))
        warn_user(&session->view.warner, "the condition of %u has failed: %s", breakpoint->number, error->message);
    error_free(error);
    return error || value.number;
}

static void add_change(struct kernel_view *view, const struct breakpoint *breakpoint, uint64_t before)
{
    text_format(&view->printer.text, "Watchpoint %u: %s was ", breakpoint->number, breakpoint->written);
    render_value(&view->printer, breakpoint->watched_type, (const uint8_t *)&before);
    text_truncate(&view->printer.text, view->printer.text.length - 1);
    text_add(&view->printer.text, ", and is ");
    render_value(&view->printer, breakpoint->watched_type, (const uint8_t *)&breakpoint->watched_value);
}

struct error *breakpoints_fire(struct debug_session *session, uint64_t watched, bool *stops)
{
    struct kernel_view *view = &session->view;
    VECTOR_EACH(each, session->breakpoints) {
        struct breakpoint *breakpoint = *each;
        VECTOR_EACH(site, &breakpoint->sites) {
            const struct type *type = breakpoint->watched_type;
            uint64_t before = breakpoint->watched_value;
            /* The stub names only one of the watchpoints that an instruction hits. */
            if (type && watched)
                TRY(kernel_view_read(view, site->address, &breakpoint->watched_value, type_size(type)));
            bool is_hit = type ? site->address == watched || before != breakpoint->watched_value
                               : site->address == session_pc(session);
            if (!is_hit || !holds(session, breakpoint, site))
                continue;
            *stops = true;
            breakpoint->stops++;
            if (type)
                add_change(view, breakpoint, before);
            else
                text_format(&view->printer.text, "Breakpoint %u\n", breakpoint->number);
        }
    }
    return NULL;
}
