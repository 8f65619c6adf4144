#include "consume/address_names.h"

#include "probe/stacks.h"

#include <inttypes.h>

enum detail { MODULE_ONLY, UP_TO_SYMBOL, UP_TO_OFFSET };

static void add_place(const struct source_place *place, struct text *out)
{
    if (place->file)
        text_format(out, " at %s:%d", place->file, place->line);
}

static void add_found(const struct symbolic_address *found, uint64_t address, enum detail detail, struct text *out)
{
    if (found->module) {
        text_add(out, found->module);
        if (detail == MODULE_ONLY)
            return;
        text_add(out, "`");
    }
    if (!found->symbol || (detail == MODULE_ONLY && address - RT_CUT_MARK >= RT_CUT_KINDS))
        text_format(out, "0x%" PRIx64, found->address ?: address);
    else if (detail == UP_TO_OFFSET && found->offset)
        text_format(out, "%s+0x%" PRIx64, found->symbol, found->offset);
    else
        text_add(out, found->symbol);
}

static void add_name(const struct namer *namer, pid_t process, uint64_t address, enum detail detail, struct text *out)
{
    struct symbolic_address found = namer->find(namer->context, process, address);
    add_found(&found, address, detail, out);
    if (detail == UP_TO_OFFSET && found.place_count)
        add_place(&found.places[0], out);
}

/* A call can be the last instruction of its function or its line, so a return address is named by the byte before it.
 * The exception is the return address of a signal handler, which follows no call. A location knows all that. */
static struct symbolic_address find_frame(const struct namer *namer, pid_t process, uint64_t address, bool is_return)
{
    if (is_return && !address_is_location(address)) {
        struct symbolic_address call = namer->find(namer->context, process, address - 1);
        call.offset++;
        if (call.module && !call.is_signal_frame)
            return call;
    }
    return namer->find(namer->context, process, address);
}

struct stack_reader stack_reader_over(const struct namer *namer, const struct value *stack)
{
    return (struct stack_reader){namer, stack->field->kind == FIELD_STACK ? NAMER_KERNEL : stack->process,
                                 cursor_over(stack->bytes, stack->length * sizeof(uint64_t))};
}

bool stack_reader_next(struct stack_reader *reader, struct symbolic_address *out)
{
    if (!reader->frames.left)
        return false;
    reader->address = cursor_integer(&reader->frames, sizeof reader->address);
    *out = find_frame(reader->namer, reader->process, reader->address, reader->next_is_return);
    reader->next_is_return = !out->is_signal_frame;
    return true;
}

struct strings name_stack(const struct namer *namer, const struct value *stack, struct arena *arena)
{
    struct strings lines = {0};
    SCOPED(text_free) struct text line = {0};
    struct stack_reader reader = stack_reader_over(namer, stack);
    for (struct symbolic_address found; stack_reader_next(&reader, &found);) {
        for (size_t index = 0; index < larger(found.place_count, 1); index++) {
            text_truncate(&line, 0);
            if (index + 1 < found.place_count)
                text_format(&line, "%s`%s [inlined]", found.module, found.places[index].function ?: "?");
            else
                add_found(&found, reader.address, UP_TO_OFFSET, &line);
            if (found.place_count)
                add_place(&found.places[index], &line);
            VECTOR_PUSH(arena, &lines, arena_string(arena, text_string(&line)));
        }
    }
    return lines;
}

bool field_is_symbol(const struct field *field)
{
    return field->kind == FIELD_SYMBOL || field->kind == FIELD_MODULE || field->kind == FIELD_USER_SYMBOL ||
           field->kind == FIELD_USER_MODULE || field->kind == FIELD_USER_ADDRESS;
}

void name_address(const struct namer *namer, pid_t process, uint64_t address, struct text *out)
{
    add_name(namer, process, address, UP_TO_OFFSET, out);
}

void name_value(const struct namer *namer, const struct value *value, struct text *out)
{
    enum field_kind kind = value->field->kind;
    pid_t process = kind == FIELD_SYMBOL || kind == FIELD_MODULE ? NAMER_KERNEL : value->process;
    enum detail detail = kind == FIELD_USER_ADDRESS ? UP_TO_OFFSET : UP_TO_SYMBOL;
    if (kind == FIELD_MODULE || kind == FIELD_USER_MODULE)
        detail = MODULE_ONLY;
    add_name(namer, process, value->integer, detail, out);
}
