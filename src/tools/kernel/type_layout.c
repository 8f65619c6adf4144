/* Prints the offsets and sizes of the members of a kernel type. */
#include "tools/kernel/kernel_view.h"

#include <inttypes.h>

static void add_member_text(struct kernel_view *view, const struct member *member, int depth)
{
    struct text *text = &view->printer.text;
    text_format(text, "%6" PRIu64 " %6" PRIu64 "  %*s%s", member->bit_offset / 8, type_size(member->type), 4 * depth,
                "", type_name(&view->arena, member->type));
    if (member->name[0])
        text_format(text, " %s", member->name);
    if (member->bit_width)
        text_format(text, " : %u, from bit %u", member->bit_width, (unsigned)(member->bit_offset % 8));
    text_add(text, "\n");
}

static void add_member_json(struct kernel_view *view, const struct member *member)
{
    json_open_object(&view->json, NULL);
    json_string(&view->json, "name", member->name);
    json_string(&view->json, "type", type_name(&view->arena, member->type));
    json_integer(&view->json, "offset", (int64_t)(member->bit_offset / 8));
    json_integer(&view->json, "size", (int64_t)type_size(member->type));
    if (member->bit_width) {
        json_integer(&view->json, "bit", (int64_t)(member->bit_offset % 8));
        json_integer(&view->json, "bits", member->bit_width);
    }
    json_close_object(&view->json);
}

/* The members of an unnamed member are the record's own. */
static void add_members(struct kernel_view *view, const struct type *record, uint64_t bit_offset, int depth)
{
    VECTOR_EACH(each, type_members(record)) {
        struct member member = *each;
        member.bit_offset += bit_offset;
        if (!view->wants_json)
            add_member_text(view, &member, depth);
        else if (member.name[0])
            add_member_json(view, &member);
        if (!member.name[0] && type_is_record(member.type))
            add_members(view, member.type, member.bit_offset, depth + 1);
    }
}

static void add_json(struct kernel_view *view, const struct type *type)
{
    json_string(&view->json, "type", type_name(&view->arena, type));
    json_integer(&view->json, "size", (int64_t)type_size(type));
    if (type_is_record(type)) {
        json_open_array(&view->json, "members");
        add_members(view, type, 0, 0);
        json_close_array(&view->json);
    } else if (type_kind(type) == TYPE_ENUM) {
        json_open_object(&view->json, "enumerators");
        VECTOR_EACH(enumerator, &type_resolve(type)->enumerators)
            json_integer(&view->json, enumerator->name, enumerator->value);
        json_close_object(&view->json);
    }
}

void kernel_report_layout(struct kernel_view *view, const struct type *type)
{
    if (view->wants_json) {
        add_json(view, type);
        return;
    }
    struct text *text = &view->printer.text;
    text_add(text, type_name(&view->arena, type));
    if (type != type_resolve(type))
        text_format(text, " is %s", type_name(&view->arena, type_resolve(type)));
    text_format(text, ": %" PRIu64 " bytes\n", type_size(type));
    if (type_is_record(type)) {
        text_add(text, "OFFSET   SIZE  MEMBER\n");
        add_members(view, type, 0, 0);
    }
    VECTOR_EACH(enumerator, &type_resolve(type)->enumerators)
        text_format(text, "%6" PRId64 "  %s\n", enumerator->value, enumerator->name);
}
