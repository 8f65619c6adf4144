#include "tools/kernel/debug/completion.h"

#include "tools/kernel/debug/commands.h"
#include "tools/kernel/debug/expression.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct search {
    const char *typed;
    struct arena *arena;
    struct strings names;
};

static void offer(struct search *search, const char *name)
{
    if (*name && string_starts_with(name, search->typed))
        VECTOR_PUSH(search->arena, &search->names, name);
}

static const char *start_of_name(const char *line, const char *end)
{
    while (end > line && (isalnum((unsigned char)end[-1]) || end[-1] == '_'))
        end--;
    return end;
}

static void offer_members(struct search *search, const struct type *record)
{
    VECTOR_EACH(member, type_members(record)) {
        offer(search, member->name);
        if (!member->name[0] && type_is_record(member->type))
            offer_members(search, member->type);
    }
}

/* The operand that ends at `end`, with its brackets, members and module. */
static const char *operand_before(const char *line, const char *end, struct arena *arena)
{
    const char *start = end;
    for (unsigned depth = 0; start > line; start--) {
        char letter = start[-1];
        bool is_arrow = (letter == '>' && start - 1 > line && start[-2] == '-') || (letter == '-' && *start == '>');
        if (letter == ')' || letter == ']')
            depth++;
        else if ((letter == '(' || letter == '[') && depth)
            depth--;
        else if (!depth && !is_arrow && !isalnum((unsigned char)letter) && !strchr("_.`", letter))
            break;
    }
    return arena_copy(arena, start, end - start);
}

static void offer_members_of(struct debug_session *session, struct search *search, const char *operand)
{
    const struct entered_call *call = session_current_call(session);
    struct signature signature = function_signature(&session->view, call ? call->function : 0, search->arena);
    const struct node *node = NULL;
    error_free(expression_check(&session->view, operand, call ? &signature : NULL, search->arena, &node));
    const struct type *type = node && type_is_pointer(node->type) ? type_resolve(node->type)->target
                              : node                              ? node->type
                                                                  : NULL;
    if (type && type_is_record(type))
        offer_members(search, type);
}

static void offer_symbols(struct debug_session *session, struct search *search, const char *module, bool wants_code)
{
    struct kernel_symbol symbol;
    for (size_t index = 0; kallsyms_at(session->target->kernel->modules.symbols, index, &symbol); index++)
        if ((symbol.is_code || !wants_code) && (!*module || string_equals(module, symbol.module)))
            offer(search, symbol.name);
}

static int compare_names(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

struct completions completions_of(struct debug_session *session, const char *line, struct arena *arena)
{
    line += strspn(line, " \t");
    const char *word = start_of_name(line, line + strlen(line));
    const char *before = arena_copy(arena, line, word - line);
    const char *command = debug_command_of(line) ?: "";
    bool wants_code = (string_equals(command, "break") || string_equals(command, "dis")) && !strstr(line, " if ");
    struct search search = {word, arena};
    if (word == line) {
        for (size_t index = 0; debug_command_name(index); index++)
            offer(&search, debug_command_name(index));
    } else if (string_ends_with(before, "->") || word[-1] == '.') {
        offer_members_of(session, &search, operand_before(line, word - (word[-1] == '.' ? 1 : 2), arena));
    } else {
        const char *module = word[-1] == '`' ? start_of_name(line, word - 1) : word - 1;
        offer_symbols(session, &search, arena_copy(arena, module, word - 1 - module), wants_code);
    }
    struct completions result = {{search.names.items}, strlen(word)};
    if (search.names.count)
        qsort(search.names.items, search.names.count, sizeof *search.names.items, compare_names);
    VECTOR_EACH(name, &search.names)
        if (!result.names.count || !string_equals(*name, result.names.items[result.names.count - 1]))
            result.names.items[result.names.count++] = *name;
    return result;
}
