/* A call fires one probe as it begins and one as it ends, so nothing is counted twice. It takes a traditional name if
 * the script asks for that name, by more than a description of every call, and does not match the modern one too.
 *
 * There is one exception. `open*` matches openat, but a script that goes on to read arg0 wants the path. So where only
 * wildcards match the modern call, and its first argument is not the traditional one, reading that argument decides. */
#include "trace/call_mapping.h"

#include "base/text.h"
#include "providers/kernel/solaris_calls.h"
#include "providers/kernel/syscall_names.h"
#include "providers/pattern.h"
#include "trace/call_forms.h"

#include <string.h>

enum { ENTRY, RETURN, SIDES };

/* What the script has for one name. */
struct named_call {
    const struct enabled_probe *sides[SIDES];
    bool is_asked[SIDES];
    bool is_spelled_out; /* in a description or a string */
};

struct mapping {
    struct plan *plan;
    const struct program *program;
    struct arena *arena;
    struct table calls; /* by name */
};

static const struct named_call *call_named(const struct mapping *mapping, const char *name)
{
    static const struct named_call absent = {0};
    return table_get(&mapping->calls, name) ?: &absent;
}

static void note_strings(struct mapping *mapping, const struct node *node)
{
    if (!node)
        return;
    struct named_call *call = node->kind == NODE_STRING ? table_get(&mapping->calls, node->text) : NULL;
    if (call)
        call->is_spelled_out = true;
    VECTOR_EACH(child, &node->list)
        note_strings(mapping, *child);
    note_strings(mapping, node->condition);
    note_strings(mapping, node->left);
    note_strings(mapping, node->right);
}

static int side_of(const struct probe *probe)
{
    return probe->flow == PROBE_FLOW_SYSCALL ? ENTRY : probe->flow == PROBE_FLOW_SYSRETURN ? RETURN : SIDES;
}

/* Returns whether it asks for any call. */
static bool note_request(struct mapping *mapping, const struct probe_request *request)
{
    const char *function = request->query.fields[2];
    bool asks = false;
    if (!request->clause || !function[strspn(function, "*")])
        return false;
    VECTOR_EACH(probe, &request->clause->probes) {
        const struct probe_name *name = &(*probe)->name;
        struct named_call *call = side_of(*probe) < SIDES ? table_get(&mapping->calls, name->function) : NULL;
        if (call && field_matches(function, name->function) && field_matches(request->query.fields[3], name->name) &&
            field_matches(request->query.fields[0], name->provider)) {
            asks = call->is_asked[side_of(*probe)] = true;
            call->is_spelled_out |= field_is_literal(function);
        }
    }
    return asks;
}

/* Returns whether the script asks for any call. */
static bool survey(struct mapping *mapping)
{
    VECTOR_EACH(enabled, &mapping->plan->probes) {
        const char *name = (*enabled)->probe->name.function;
        if (side_of((*enabled)->probe) == SIDES)
            continue;
        struct named_call *call = table_get(&mapping->calls, name) ?: ARENA_NEW(mapping->arena, struct named_call);
        call->sides[side_of((*enabled)->probe)] = *enabled;
        table_put(&mapping->calls, mapping->arena, name, call);
    }
    if (!mapping->calls.count)
        return false;
    bool asks = false;
    VECTOR_EACH(request, &mapping->program->requests)
        asks |= note_request(mapping, request);
    VECTOR_EACH(clause, &mapping->program->clauses) {
        note_strings(mapping, (*clause)->predicate);
        note_strings(mapping, (*clause)->body);
    }
    return asks;
}

/* A bit for each argument that is given straight to copyinstr(). */
static uint32_t paths_read(const struct node *node)
{
    if (!node)
        return 0;
    uint32_t found = paths_read(node->condition) | paths_read(node->left) | paths_read(node->right);
    VECTOR_EACH(child, &node->list)
        found |= paths_read(*child);
    if (node->kind != NODE_CALL || !string_equals(node->subroutine->name, "copyinstr"))
        return found;
    const struct node *address = node->list.items[0];
    while (address->kind == NODE_CONVERT)
        address = address->left;
    return address->kind == NODE_ARGUMENT ? found | 1U << address->value : found;
}

static bool expects_traditional_order(const struct mapping *mapping, const struct enabled_probe *entry,
                                      const struct call_form *form)
{
    if (!entry || !(entry->arguments_used & 1) || form->operands[0] == 1)
        return false;
    uint32_t paths = 0;
    VECTOR_EACH(index, &entry->clauses) {
        const struct clause *clause = mapping->program->clauses.items[*index];
        paths |= paths_read(clause->predicate) | paths_read(clause->body);
    }
    return !paths || paths & 1;
}

/* Whether every clause of `modern`, which may be NULL, still runs if `traditional` fires in its place. */
static bool covers(const struct enabled_probe *traditional, const struct enabled_probe *modern)
{
    size_t found = 0;
    VECTOR_EACH(clause, &traditional->clauses)
        found += modern && found < modern->clauses.count && modern->clauses.items[found] == *clause;
    return !modern || found == modern->clauses.count;
}

static bool calls_for_mapping(const struct mapping *mapping, const struct call_form *form)
{
    const struct named_call *traditional = call_named(mapping, form->name);
    const struct named_call *modern = call_named(mapping, form->modern);
    for (int side = ENTRY; side < SIDES && !modern->is_spelled_out; side++)
        if (traditional->is_asked[side] &&
            (!modern->sides[side] || (covers(traditional->sides[side], modern->sides[side]) &&
                                      expects_traditional_order(mapping, modern->sides[ENTRY], form))))
            return true;
    return false;
}

/* Returns whether it is the first to claim the call under that test. */
static bool add_route(struct mapping *mapping, const struct call_form *form, int side)
{
    const struct enabled_probe *probe = call_named(mapping, form->name)->sides[side];
    if (!probe || !covers(probe, call_named(mapping, form->modern)->sides[side]))
        return false;
    struct call_route route = {syscall_number(form->modern), enabled_kind(probe), {form->test, probe->offset}};
    memcpy(route.row.operands, form->operands, sizeof form->operands);
    VECTOR_EACH(other, &mapping->plan->call_routes)
        if (other->number == route.number && other->side == route.side && other->row.test.kind == form->test.kind &&
            other->row.test.mask == form->test.mask && other->row.test.value == form->test.value)
            return false;
    VECTOR_PUSH(mapping->plan->compilation->arena, &mapping->plan->call_routes, route);
    return true;
}

static void tell_of_absent_calls(const struct mapping *mapping, const struct call_forms *forms, struct text *words)
{
    for (const struct solaris_call *call = solaris_calls; call->name; call++) {
        const char *name = call->name;
        bool is_absent = call_named(mapping, name)->is_spelled_out;
        VECTOR_EACH(form, forms)
            is_absent = is_absent && !string_equals(form->name, name);
        if (is_absent)
            text_format(words, "%s%s never fires, as Linux has no such call", words->length ? "; " : "", name);
    }
}

const char *call_mapping_decide(struct plan *plan)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct mapping mapping = {plan, plan->compilation->program, &arena};
    if (mapping.program->options->nativecalls || !survey(&mapping))
        return NULL;
    const struct call_forms forms = traditional_call_forms(&arena);
    struct table mapped = {0};
    VECTOR_EACH(form, &forms)
        if (calls_for_mapping(&mapping, form))
            table_put(&mapped, &arena, form->modern, form);

    SCOPED(text_free) struct text words = {0};
    const char *last = "";
    VECTOR_EACH(form, &forms) {
        if (!table_get(&mapped, form->modern))
            continue;
        bool enters = add_route(&mapping, form, ENTRY);
        if (!add_route(&mapping, form, RETURN) && !enters)
            continue;
        if (string_equals(last, form->name))
            text_format(&words, " and %s", form->modern);
        else
            text_format(&words, words.length ? "; %s for %s" : "%s fires for %s", form->name, form->modern);
        last = form->name;
    }
    tell_of_absent_calls(&mapping, &forms, &words);
    return words.length ? arena_format(plan->compilation->arena, "system calls: %s", words.bytes) : NULL;
}
