#include "image/source/first_instructions.h"

#include "base/table.h"
#include "base/text.h"

#include <string.h>

struct finder {
    const struct source_function *function;
    const struct control_graph *graph;
    struct node_set *piece;
    struct node_set *seen;
    bool follows_start;   /* some of the piece does, and then its code in landing pads does not count */
    uint32_t first_visit; /* the earliest of any of its instructions */
};

static bool counts(const struct finder *finder, uint32_t index)
{
    const struct graph_node *node = &finder->graph->items[index];
    return node_set_has(finder->piece, index) && node->first_visit && node->follows_start == finder->follows_start;
}

/* The search that numbered the nodes came to an earlier one without passing the piece. */
static bool can_come_first(const struct finder *finder, uint32_t start)
{
    node_set_clear(finder->seen);
    node_set_add(finder->seen, start);
    for (size_t next = 0; next < finder->seen->members.count; next++) {
        const struct graph_node *node = &finder->graph->items[finder->seen->members.items[next]];
        if (node->follows_start == finder->follows_start && (node->is_root || node->first_visit < finder->first_visit))
            return true;
        VECTOR_EACH(before, &node->predecessors)
            if (!node_set_has(finder->piece, *before))
                node_set_add(finder->seen, *before);
    }
    return false;
}

/* Leaves in `seen` what can follow without going round a loop. */
static void find_followers(const struct finder *finder, uint32_t start)
{
    node_set_clear(finder->seen);
    node_set_add(finder->seen, start);
    for (size_t next = 0; next < finder->seen->members.count; next++) {
        uint32_t node = finder->seen->members.items[next];
        VECTOR_EACH(after, &finder->graph->items[node].successors)
            if (!graph_goes_back(finder->graph, node, *after))
                node_set_add(finder->seen, *after);
    }
}

static bool leads_to_another(const struct finder *finder, uint32_t start, const struct node_list *firsts)
{
    find_followers(finder, start);
    VECTOR_EACH(other, firsts)
        if (*other != start && node_set_has(finder->seen, *other))
            return true;
    return false;
}

/* What a repeat of an instruction has in common with it. */
static const char *fingerprint(const struct finder *finder, uint32_t index, struct arena *arena)
{
    const struct graph_node *node = &finder->graph->items[index];
    const struct source_row *row = source_row_at(finder->function, node->point.address);
    char text[INSTRUCTION_TEXT_SIZE];
    decoder_format(&node->instruction, text);
    bool is_branch = decoder_is_branch(&node->instruction);
    return arena_format(arena, "%d:%d %.*s %llx", row ? row->position.line : 0, row ? row->position.column : 0,
                        is_branch ? 0 : (int)strcspn(text, " "), text,
                        graph_node_calls(node) ? (unsigned long long)node->instruction.target : 0);
}

static bool does_work(const struct graph_node *node)
{
    return node->instruction.operation != MACHINE_NOP && node->instruction.flow != CONTROL_JUMPS;
}

/* Whether it is known to come from another piece of source. */
static bool is_foreign(const struct finder *finder, uint32_t index)
{
    const struct source_row *row = source_row_at(finder->function, finder->graph->items[index].point.address);
    return !node_set_has(finder->piece, index) && row && row->position.line;
}

static bool follows_foreign(const struct finder *finder, uint32_t index)
{
    VECTOR_EACH(before, &finder->graph->items[index].predecessors)
        if (is_foreign(finder, *before) && finder->graph->items[*before].instruction.operation != MACHINE_NOP)
            return true;
    return false;
}

struct item {
    uint32_t node, kind;
};

/* The piece's instructions in the order of their addresses, each with a number for its fingerprint. */
struct sequence {
    VECTOR_OF(struct item);
};

static struct sequence read_sequence(const struct finder *finder, struct arena *arena)
{
    struct sequence sequence = {0};
    struct table kinds = {0};
    VECTOR_EACH(node, &finder->piece->members) {
        if (!counts(finder, *node) || !does_work(&finder->graph->items[*node]))
            continue;
        const char *text = fingerprint(finder, *node, arena);
        uint32_t **kind = (uint32_t **)table_slot(&kinds, arena, text, strlen(text));
        *kind = *kind ?: arena_copy(arena, &(uint32_t){sequence.count}, sizeof **kind);
        VECTOR_PUSH(arena, &sequence, (struct item){*node, **kind});
    }
    return sequence;
}

/* Whether most of the instructions from `place` on are like some at the beginning of the run from `start`. A repeat
 * may lack what the first run has already computed. */
static bool begins_again(const struct sequence *sequence, size_t start, size_t place)
{
    enum { COMPARED = 12 };
    size_t length = smaller(smaller(place - start, sequence->count - place), COMPARED);
    size_t alike = 0;
    for (size_t index = place; index < place + length; index++) {
        bool is_alike = false;
        for (size_t other = start; other < smaller(place, start + 4 * length); other++)
            is_alike |= sequence->items[other].kind == sequence->items[index].kind;
        alike += is_alike;
    }
    return 4 * alike >= 3 * length && 3 * (sequence->count - place) >= place - start;
}

/* A turn of a loop within the piece does not come as far as the piece's last instructions. */
static bool has_ended(const struct sequence *sequence, size_t start, size_t place)
{
    enum { COMPARED = 3 };
    for (size_t last = larger(place, sequence->count - smaller(sequence->count, COMPARED)); last < sequence->count;
         last++)
        for (size_t index = start; index < place; index++)
            if (sequence->items[index].kind == sequence->items[last].kind)
                return true;
    return false;
}

static bool is_periodic(const struct sequence *sequence)
{
    for (size_t period = 1; 2 * period <= sequence->count; period++) {
        size_t index = period;
        while (sequence->count % period == 0 && index < sequence->count &&
               sequence->items[index].kind == sequence->items[index - period].kind)
            index++;
        if (index == sequence->count)
            return true;
    }
    return false;
}

/* Repeats that other code does not part may as well be the turns of a loop within the piece. */
static void add_repeats(const struct finder *finder, struct first_instructions *out, struct arena *arena)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct sequence sequence = read_sequence(finder, &temporary);
    size_t start = 0;
    for (size_t place = 1; place < sequence.count && out->nodes.count; place++) {
        uint32_t node = sequence.items[place].node;
        bool is_start = node_list_has(&out->nodes, node);
        if (!is_start && follows_foreign(finder, node) && begins_again(&sequence, start, place) &&
            has_ended(&sequence, start, place)) {
            find_followers(finder, sequence.items[place - 1].node);
            is_start = node_set_has(finder->seen, node);
            out->is_doubtful |= is_start;
            if (is_start)
                VECTOR_PUSH(arena, &out->nodes, node);
        }
        start = is_start ? place : start;
    }
    out->is_doubtful |= is_periodic(&sequence);
}

/* Whether control can go from one instruction to the other by way of other source, and with no start or loop between.
 */
static bool comes_again(const struct finder *finder, const struct node_list *starts, uint32_t first, uint32_t second)
{
    enum { FARTHEST = 512 };
    bool has_left = false;
    node_set_clear(finder->seen);
    node_set_add(finder->seen, first);
    for (size_t next = 0; next < smaller(finder->seen->members.count, FARTHEST); next++) {
        uint32_t node = finder->seen->members.items[next];
        if (node == second)
            return has_left;
        has_left |= is_foreign(finder, node);
        VECTOR_EACH(after, &finder->graph->items[node].successors)
            if (!graph_goes_back(finder->graph, node, *after) && !node_list_has(starts, *after))
                node_set_add(finder->seen, *after);
    }
    return false;
}

/* The very same instruction, from the same place in the source, that runs twice for one start. */
static bool has_unexplained_repeat(const struct finder *finder, const struct node_list *starts)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct table latest = {0};
    VECTOR_EACH(index, &finder->piece->members) {
        const struct graph_node *node = &finder->graph->items[*index];
        const struct source_row *row = source_row_at(finder->function, node->point.address);
        if (!counts(finder, *index) || !does_work(node) || !row || !row->position.line)
            continue;
        char text[INSTRUCTION_TEXT_SIZE];
        decoder_format(&node->instruction, text);
        const char *key = arena_format(&arena, "%d:%d %s", row->position.line, row->position.column, text);
        const uint32_t **earlier = (const uint32_t **)table_slot(&latest, &arena, key, strlen(key));
        if (*earlier &&
            (comes_again(finder, starts, **earlier, *index) || comes_again(finder, starts, *index, **earlier)))
            return true;
        *earlier = index;
    }
    return false;
}

/* One that other source closes runs the piece again at each turn. */
static bool is_foreign_loop(const struct finder *finder, uint32_t loop)
{
    VECTOR_EACH(before, &finder->graph->items[loop].predecessors)
        if (graph_goes_back(finder->graph, *before, loop) && !is_foreign(finder, *before))
            return false;
    return true;
}

static bool is_in_loop(const struct control_graph *graph, uint32_t node, uint32_t wanted)
{
    uint32_t loop = graph->items[node].loop;
    while (loop != NO_NODE && loop != wanted)
        loop = graph->items[loop].outer_loop;
    return loop != NO_NODE;
}

/* Takes out of the piece what has been lifted from a loop around it. A call is not lifted, but peeled off. */
static void drop_lifted(const struct finder *finder)
{
    const struct control_graph *graph = finder->graph;
    uint32_t around = NO_NODE;
    VECTOR_EACH(node, &finder->piece->members) {
        uint32_t loop = counts(finder, *node) ? graph->items[*node].loop : NO_NODE;
        while (loop != NO_NODE && !is_foreign_loop(finder, loop))
            loop = graph->items[loop].outer_loop;
        if (loop != NO_NODE && (around == NO_NODE || is_in_loop(graph, loop, around)))
            around = loop;
    }
    if (around == NO_NODE)
        return;
    size_t inside = 0;
    node_set_clear(finder->seen);
    VECTOR_EACH(node, &finder->piece->members) {
        const struct graph_node *its = &graph->items[*node];
        bool is_before = counts(finder, *node) && *node != around && graph_goes_back(graph, around, *node);
        if (is_before && (graph_node_calls(its) || decoder_is_branch(&its->instruction)))
            return;
        if (is_before)
            node_set_add(finder->seen, *node);
        inside += counts(finder, *node) && is_in_loop(graph, *node, around);
    }
    VECTOR_EACH(node, &finder->seen->members)
        if (inside >= finder->seen->members.count)
            node_set_remove(finder->piece, *node);
}

/* Padding has the line of whatever follows it. Go's one-byte no-op stands for a call. */
static void drop_padding(const struct finder *finder)
{
    VECTOR_EACH(node, &finder->piece->members) {
        const struct machine_instruction *instruction = &finder->graph->items[*node].instruction;
        if (instruction->operation == MACHINE_NOP && instruction->length > 1)
            node_set_remove(finder->piece, *node);
    }
}

struct first_instructions first_instructions_of(const struct source_function *function, struct node_set *piece,
                                                struct node_set *spare, struct arena *arena)
{
    struct finder finder = {function, &function->graph, piece, spare, .first_visit = UINT32_MAX};
    VECTOR_EACH(node, &piece->members)
        finder.follows_start |= finder.graph->items[*node].follows_start;
    drop_padding(&finder);
    drop_lifted(&finder);
    VECTOR_EACH(node, &piece->members)
        if (counts(&finder, *node))
            finder.first_visit = smaller(finder.first_visit, finder.graph->items[*node].first_visit);
    struct node_list firsts = {0};
    VECTOR_EACH(node, &piece->members)
        if (counts(&finder, *node) && can_come_first(&finder, *node))
            VECTOR_PUSH(arena, &firsts, *node);

    struct first_instructions found = {0};
    VECTOR_EACH(node, &firsts)
        if (firsts.count == 1 || !leads_to_another(&finder, *node, &firsts))
            VECTOR_PUSH(arena, &found.nodes, *node);
    found.is_doubtful = found.nodes.count < firsts.count;
    if (found.nodes.count && !function->is_go) {
        add_repeats(&finder, &found, arena);
        found.is_doubtful = found.is_doubtful || has_unexplained_repeat(&finder, &found.nodes);
    }
    return found;
}
