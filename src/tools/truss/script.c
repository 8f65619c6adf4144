#include "tools/truss/script.h"

#include "base/table.h"
#include "tools/truss/call_type.h"
#include "tools/truss/selection.h"

#include <string.h>
#include <sys/socket.h>

enum { LINE_WIDTH = 100 };

/* The body of one clause, as it is written. */
struct body {
    struct text text;
    struct arena *arena;
    const struct call_type *type;
    bool is_return;
    size_t bytes; /* of a buffer */
};

static const char *argument(const struct body *body, size_t index)
{
    return arena_format(body->arena, "arg%zu", body->is_return ? 2 + index : index);
}

static const char *typed_argument(const struct body *body, size_t index)
{
    return arena_format(body->arena, "(%s)%s", body->type->parameters[index].kind->type, argument(body, index));
}

static void add_memory(struct body *body, const char *address, const char *size, size_t room)
{
    text_format(&body->text, "    tracemem(__try_copyin(%s, %s, %zu), %zu);\n", address, size, room,
                sizeof(int64_t) + room);
}

/* The word at an offset from this->at, if `condition` holds. */
static const char *word_if(struct body *body, const char *condition, size_t offset, size_t size)
{
    return arena_format(body->arena, "%s ? __try_integer(this->at + %zu, %zu) : 0", condition, offset, size);
}

/* For this->count iovecs at this->at. */
static void add_pieces(struct body *body)
{
    add_memory(body, "this->at", "this->count * 16", MOST_PIECES * sizeof(struct iovec));
    for (size_t index = 0; index < MOST_PIECES; index++) {
        const char *exists = arena_format(body->arena, "this->at && this->count > %zu", index);
        add_memory(body, word_if(body, exists, index * sizeof(struct iovec), 8),
                   word_if(body, exists, index * sizeof(struct iovec) + 8, 8), body->bytes);
    }
}

static void add_message(struct body *body)
{
    add_memory(body, "this->at", arena_format(body->arena, "%zu", sizeof(struct msghdr)), sizeof(struct msghdr));
    add_memory(body, word_if(body, "this->at", offsetof(struct msghdr, msg_name), 8),
               word_if(body, "this->at", offsetof(struct msghdr, msg_namelen), 4), ADDRESS_ROOM);
    text_format(&body->text, "    this->count = %s;\n    this->at = %s;\n",
                word_if(body, "this->at", offsetof(struct msghdr, msg_iovlen), 8),
                word_if(body, "this->at", offsetof(struct msghdr, msg_iov), 8));
    add_pieces(body);
}

static void add_words(struct body *body)
{
    for (size_t index = 0; index < MOST_WORDS; index++)
        text_format(&body->text, "    trace(__try_word(this->word = %s));\n",
                    word_if(body, index ? "this->word" : "this->at", 8 * index, 8));
}

/* What a call that failed was to fill in is not read. An exec that succeeded has its arguments on the new stack. */
static const char *address_of(struct body *body, size_t index)
{
    const struct decoder *decoder = body->type->parameters[index].decoder;
    if (body->is_return && body->type->starts_program)
        return arena_format(body->arena, "errno ? %s : %s", argument(body, index),
                            decoder->shape == SHAPE_WORDS ? "uregs[R_SP] + 8" : "0");
    return decoder->direction == OUTPUT ? arena_format(body->arena, "errno ? 0 : %s", argument(body, index))
                                        : argument(body, index);
}

static void add_array(struct body *body, size_t index)
{
    const struct decoder *decoder = body->type->parameters[index].decoder;
    text_format(&body->text, "    this->count = %s;\n", typed_argument(body, index + 1));
    add_memory(body, address_of(body, index),
               arena_format(body->arena, "%s * %zu",
                            decoder->direction == OUTPUT ? "(arg0 < this->count ? arg0 : this->count)" : "this->count",
                            decoder->size),
               decoder->size * (decoder->most ?: body->bytes));
}

static void add_parameter(struct body *body, size_t index)
{
    const struct decoder *decoder = body->type->parameters[index].decoder;
    const char *address = address_of(body, index);
    if (shape_part_count(decoder->shape) > 1)
        text_format(&body->text, "    this->at = %s;\n", address);
    switch (decoder->shape) {
    case SHAPE_STRING:
        text_format(&body->text, "    trace(__%s_copyinstr(%s, %s));\n",
                    body->is_return && decoder->direction == INPUT ? "retry" : "try", address,
                    decoder->direction == OUTPUT ? "arg0" : arena_format(body->arena, "%d", LONGEST_PATH));
        break;
    case SHAPE_STRUCT:
        add_memory(body, address, arena_format(body->arena, "%zu", decoder->size), decoder->size);
        break;
    case SHAPE_ARRAY:
        add_array(body, index);
        break;
    case SHAPE_BITS:
        add_memory(body, address, arena_format(body->arena, "(%s + 7) / 8", typed_argument(body, 0)), decoder->size);
        break;
    case SHAPE_ADDRESS:
        add_memory(body, address, arena_format(body->arena, "__try_integer(%s, 4)", argument(body, index + 1)),
                   ADDRESS_ROOM);
        break;
    case SHAPE_PIECES:
        text_format(&body->text, "    this->count = %s;\n", typed_argument(body, index + 1));
        add_pieces(body);
        break;
    case SHAPE_MESSAGE:
        add_message(body);
        break;
    case SHAPE_WORDS:
        add_words(body);
        break;
    }
}

/* truss.c reads these records: one printf(), and then an action for each part. */
static void write_body(struct body *body, const char *process)
{
    if (body->is_return)
        text_format(&body->text, "    printf(\"%%d %%d\", %s, errno ? (int64_t)-errno : arg0);\n", process);
    else
        text_format(&body->text,
                    "    printf(\"%%d %%x %%x %%x %%x %%x %%x\", %s, arg0, arg1, arg2, arg3, arg4, arg5);\n", process);
    for (size_t index = 0; index < body->type->count; index++) {
        const struct decoder *decoder = body->type->parameters[index].decoder;
        if (decoder && (body->is_return || decoder->direction == INPUT))
            add_parameter(body, index);
    }
}

static const char *describe(const struct strings *calls, const char *side, struct arena *arena)
{
    SCOPED(text_free) struct text out = {0};
    size_t line = 0;
    VECTOR_EACH(call, calls) {
        bool wraps = out.length - line + strlen(*call) > LINE_WIDTH;
        text_add(&out, !out.length ? "" : wraps ? ",\n" : ", ");
        line = wraps ? out.length : line;
        text_format(&out, "syscall::%s:%s", *call, side);
    }
    return arena_string(arena, text_string(&out));
}

static void add_side(struct text *script, const struct strings *calls, struct body body, bool has_many)
{
    struct table groups = {0};
    struct strings bodies = {0};
    VECTOR_EACH(call, calls) {
        const struct call_type type = call_type_of(*call);
        body.type = &type;
        write_body(&body, has_many ? "pid" : "$target");
        struct strings *group = table_get(&groups, text_string(&body.text));
        if (!group) {
            group = ARENA_NEW(body.arena, struct strings);
            table_put(&groups, body.arena, text_string(&body.text), group);
            VECTOR_PUSH(body.arena, &bodies, arena_string(body.arena, text_string(&body.text)));
        }
        VECTOR_PUSH(body.arena, group, *call);
        text_free(&body.text);
    }
    VECTOR_EACH(each, &bodies)
        text_format(script, "\n%s\n/is_traced/\n{\n%s}\n",
                    describe(table_get(&groups, *each), body.is_return ? "return" : "entry", body.arena), *each);
}

struct error *truss_check(const struct truss_plan *plan)
{
    return call_selection_read(&plan->calls, &(struct call_selection){0});
}

const char *truss_script(const struct truss_plan *plan, const struct targets *targets, struct arena *arena)
{
    struct call_selection selection = {0};
    error_free(call_selection_read(&plan->calls, &selection));
    struct strings calls = {0};
    for (unsigned number = 0; number < SYSCALL_NUMBERS; number++)
        if (selection.has[number])
            VECTOR_PUSH(arena, &calls, syscall_name(number));

    bool has_many = targets_are_many(targets);
    /* clang-format off */
    const char *const values[] = {
        "IS_TARGET", has_many ? "istarget" : "pid == $target",
        "ENTRIES", plan->calls.count ? describe(&calls, "entry", arena) : "syscall:::entry",
        "RETURNS", plan->calls.count ? describe(&calls, "return", arena) : "syscall:::return",
        NULL,
    };
    /* clang-format on */
    SCOPED(text_free) struct text script = {0};
    script_run_add_script(&script, "truss.d", values);
    script_run_add_script(&script, plan->is_summary ? "truss-summary.d" : "truss-calls.d", values);
    for (int side = 0; side < 2 && !plan->is_summary; side++)
        add_side(&script, &calls, (struct body){.arena = arena, .is_return = side, .bytes = plan->bytes}, has_many);
    return targets_adapt_script(targets, text_string(&script), arena);
}
