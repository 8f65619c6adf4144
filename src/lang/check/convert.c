/* Conversions: those that assignment makes by itself, and casts. */
#include "lang/check/checker.h"

struct node *convert_scalar(struct checker *checker, struct node *node, const struct type *type)
{
    if (node->type == type)
        return node;
    if (node->kind == NODE_INTEGER)
        return node_integer(checker, type, node->value, node->place);
    return node_over(checker, NODE_CONVERT, type, node);
}

static bool in_userland(const struct node *node)
{
    while (node->kind == NODE_MEMBER || node->kind == NODE_ELEMENT)
        node = node->left;
    return node->kind == NODE_SOURCE_VALUE ||
           (node->kind == NODE_DEREFERENCE && type_resolve(node->left->type)->is_userland);
}

struct node *node_address(struct checker *checker, struct node *object, const struct type *target)
{
    struct type *pointer = (struct type *)type_pointer_to(checker->arena, target);
    pointer->is_userland = in_userland(object);
    if (object->kind == NODE_DEREFERENCE)
        return convert_scalar(checker, object->left, pointer);
    return node_over(checker, NODE_ADDRESS, pointer, object);
}

struct node *convert_array(struct checker *checker, struct node *node)
{
    return type_kind(node->type) == TYPE_ARRAY ? node_address(checker, node, type_resolve(node->type)->target) : node;
}

struct node *convert_to_string(struct checker *checker, struct node *node)
{
    if (node_is_string(node))
        return node;
    const struct type *from = type_resolve(node->type);
    bool is_bounded = from->kind == TYPE_ARRAY && from->count > 1;
    if (!is_bounded)
        node = convert_array(checker, node);
    struct node *string = node_over(checker, NODE_CONVERT, checker->program->string_type, node);
    if (is_bounded)
        string->string_size = smaller(string->string_size, from->size + 1);
    else if (node_is_zero(node))
        string->string_size = 1;
    return string;
}

static bool targets_agree(const struct type *first, const struct type *second)
{
    first = type_resolve(first)->target;
    second = type_resolve(second)->target;
    return type_kind(first) == TYPE_VOID || type_kind(second) == TYPE_VOID || type_equals(first, second) ||
           (type_is_integer(first) && type_is_integer(second) && type_size(first) == type_size(second));
}

static struct node *convert_to_pointer(struct checker *checker, struct node *node, const struct type *type)
{
    if (node_is_string(node))
        return targets_agree(&type_char_pointer, type) ? node_over(checker, NODE_CONVERT, type, node) : NULL;
    if (node_is_zero(node) || (type_is_pointer(node->type) && targets_agree(node->type, type)))
        return convert_scalar(checker, convert_array(checker, node), type);
    return NULL;
}

struct node *convert_implicitly(struct checker *checker, struct node *node, const struct type *type)
{
    switch (type_kind(type)) {
    case TYPE_INTEGER:
    case TYPE_ENUM:
        return type_is_integer(node->type) ? convert_scalar(checker, node, type) : NULL;
    case TYPE_POINTER:
        return convert_to_pointer(checker, node, type);
    case TYPE_STRING:
        return type_is_text(node->type) || node_is_zero(node) ? convert_to_string(checker, node) : NULL;
    case TYPE_ARRAY:
        if (type_equals(node->type, type))
            return node;
        if (type_is_text(type) && type_is_text(node->type))
            return node_over(checker, NODE_CONVERT, type, convert_to_string(checker, node));
        return NULL;
    case TYPE_STRUCT:
    case TYPE_UNION:
    case TYPE_FLOAT:
        return type_equals(node->type, type) ? node : NULL;
    default:
        return NULL;
    }
}

static struct node *cast(struct checker *checker, struct node *node, const struct type *type)
{
    bool is_number = type_is_scalar(node->type) || type_is_pointer(node->type);
    if (type_kind(type) == TYPE_VOID && node->type != &type_dynamic)
        return node_over(checker, NODE_CONVERT, type, node);
    if (type_kind(type) == TYPE_STRING)
        return is_number || node_is_string(node) || type_is_byte_slice(node->type) ? convert_to_string(checker, node)
                                                                                   : NULL;
    if (type_is_integer(type) && type_resolve(type) != &type_bool && type_kind(node->type) == TYPE_FLOAT)
        return node_over(checker, NODE_CONVERT, type, node);
    if (type_is_scalar(type) && node_is_string(node))
        return convert_scalar(checker, node_over(checker, NODE_CONVERT, &type_char_pointer, node), type);
    if (type_is_scalar(type) && is_number) {
        node = convert_array(checker, node);
        return node->kind == NODE_INTEGER ? convert_scalar(checker, node, type)
                                          : node_over(checker, NODE_CONVERT, type, node);
    }
    return convert_implicitly(checker, node, type);
}

struct node *check_cast(struct checker *checker, const struct syntax *syntax)
{
    const struct type *type = check_type(checker, syntax->type);
    struct node *operand = check_expression(checker, syntax->left);
    struct node *result = cast(checker, operand, type);
    if (!result)
        return check_fail(checker, syntax->place, "D_CAST_INVAL", "cannot cast %s to %s",
                          node_type_name(checker, operand), type_name(checker->arena, type));
    return result;
}
