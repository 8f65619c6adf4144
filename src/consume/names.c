#include "consume/names.h"

#include <inttypes.h>

enum detail { MODULE_ONLY, UP_TO_SYMBOL, UP_TO_OFFSET };

static void add_name(const struct namer *namer, pid_t process, uint64_t address, enum detail detail, struct text *out)
{
    struct symbolic_address found = namer->find(namer->context, process, address);
    if (found.module) {
        text_add(out, found.module);
        if (detail == MODULE_ONLY)
            return;
        text_add(out, "`");
    }
    if (!found.symbol || detail == MODULE_ONLY) {
        text_format(out, "0x%" PRIx64, address);
        return;
    }
    text_add(out, found.symbol);
    if (detail == UP_TO_OFFSET && found.offset)
        text_format(out, "+0x%" PRIx64, found.offset);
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
