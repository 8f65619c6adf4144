/* Reaching into objects: members, elements, pointers, sizes and offsets. */
#include "lang/check/checker.h"

static void consider_members(struct spelling *spelling, const struct type *record)
{
    VECTOR_EACH(member, type_members(record)) {
        if (member->name[0])
            spelling_consider(spelling, member->name);
        else if (type_is_record(member->type))
            consider_members(spelling, member->type);
    }
}

const struct member *find_member(struct checker *checker, const struct type *record, const char *name,
                                 struct place place, const char *tag)
{
    struct member *member = ARENA_NEW(checker->arena, struct member);
    if (type_find_member(record, name, member))
        return member;
    struct spelling spelling = {.written = name};
    consider_members(&spelling, record);
    check_fail_spelling(checker, place, tag, &spelling, "%s has no member named '%s'",
                        type_name(checker->arena, record), name);
    *member = (struct member){.name = name, .type = &type_int};
    return member;
}

static struct node *dereference(struct checker *checker, struct node *pointer)
{
    pointer = convert_array(checker, pointer);
    return node_over(checker, NODE_DEREFERENCE, type_resolve(pointer->type)->target, pointer);
}

struct node *check_member(struct checker *checker, const struct syntax *syntax)
{
    struct node *named = check_dotted_name(checker, syntax);
    if (named)
        return named;
    struct node *left = check_lazily(checker, syntax->left);
    const struct node *translation = translation_of(left);
    const struct type *type = translation ? translation->inner_type : left->type;
    const char *name = type_name(checker->arena, type);
    if (syntax->kind == SYNTAX_ARROW) {
        if (!type_is_pointer(type))
            return check_fail(checker, syntax->place, "D_OP_PTR", "-> needs a pointer, not %s%s", name,
                              type_is_record(type) ? "; use ." : "");
        type = type_resolve(type)->target;
    }
    if (!type_is_record(type))
        return check_fail(checker, syntax->place, "D_OP_SOU", "%s has no members%s", name,
                          type_is_pointer(type) && type_is_record(type_resolve(type)->target) ? "; use ->" : "");
    if (!type_is_complete(type))
        return check_fail(checker, syntax->place, "D_OP_INCOMPLETE", "neither the script nor the kernel defines %s",
                          type_name(checker->arena, type));
    if (translation)
        return translate_member(checker, left, syntax->text, syntax->place);
    struct node *other = syntax->kind == SYNTAX_ARROW ? stand_in_for_member(checker, left, syntax) : NULL;
    if (other)
        return other;

    const struct member *member = find_member(checker, type, syntax->text, syntax->place, "D_TYPE_MEMBER");
    /* As in C, a bit-field that an int can hold is read as one. */
    const struct type *result = member->bit_width && member->bit_width < 32 ? &type_int : member->type;
    struct node *node =
        node_over(checker, NODE_MEMBER, result, syntax->kind == SYNTAX_ARROW ? dereference(checker, left) : left);
    node->member = member;
    return node;
}

struct node *check_dereference(struct checker *checker, const struct syntax *syntax)
{
    struct node *pointer = check_lazily(checker, syntax->left);
    struct node *translation = translation_of(pointer);
    if (translation && type_is_pointer(translation->inner_type)) {
        translation->inner_type = type_resolve(translation->inner_type)->target;
        return pointer;
    }
    if (node_is_string(pointer))
        pointer = node_over(checker, NODE_CONVERT, &type_char_pointer, pointer);
    if (!type_is_pointer(pointer->type))
        return check_fail(checker, syntax->place, "D_DEREF_NONPTR", "* needs a pointer, not %s",
                          node_type_name(checker, pointer));
    const struct type *target = type_resolve(pointer->type)->target;
    if (type_kind(target) == TYPE_VOID)
        return check_fail(checker, syntax->place, "D_DEREF_VOID",
                          "a void pointer points at nothing to read; cast it first");
    if (type_kind(target) == TYPE_FUNCTION)
        return check_fail(checker, syntax->place, "D_DEREF_FUNC", "a function cannot be read");
    if (!type_is_complete(target))
        return check_fail(checker, syntax->place, "D_OP_INCOMPLETE", "neither the script nor the kernel defines %s",
                          type_name(checker->arena, target));
    return dereference(checker, pointer);
}

static bool is_bit_field(const struct node *node)
{
    return node->kind == NODE_MEMBER && node->member->bit_width;
}

struct node *check_address(struct checker *checker, const struct syntax *syntax)
{
    checker->addressed = syntax->left;
    struct node *object = check_object(checker, syntax->left);
    const struct node *root = object;
    while (root->kind == NODE_MEMBER || root->kind == NODE_ELEMENT)
        root = root->left;
    if (is_bit_field(object))
        return check_fail(checker, syntax->place, "D_ADDROF_BITFIELD", "a bit-field has no address");
    if (object->kind == NODE_VARIABLE || object->kind == NODE_AGGREGATION ||
        (root->kind == NODE_VARIABLE && variable_is_dynamic(root->variable)))
        return check_fail(checker, syntax->place, "D_ADDROF_VAR",
                          "a D variable has no address; alloca() gives memory that has");
    if (root->kind != NODE_VARIABLE && root->kind != NODE_DEREFERENCE && root->kind != NODE_SOURCE_VALUE)
        return check_fail(checker, syntax->place, "D_ADDROF_LVAL", "this is a value, and has no address");
    return node_address(checker, object, object->type);
}

/* The kernel ends structures in arrays of one element or none, and means any number. */
static bool has_bounds(const struct type *type)
{
    type = type_resolve(type);
    return type->kind == TYPE_ARRAY && type->count > (type->is_foreign ? 1 : 0);
}

static struct node *nth_member(struct checker *checker, struct node *record, size_t index)
{
    const struct member *member = &type_members(record->type)->items[index];
    struct node *node = node_over(checker, NODE_MEMBER, member->type, record);
    node->member = member;
    return node;
}

static struct node *address_in_slice(struct checker *checker, struct node *slice, void *index)
{
    struct node *checked = call_subroutine(checker, &builtin_slice_index, &(struct syntax_list){0}, slice->place);
    checked->list.items[0] = convert_scalar(checker, index, checked->type);
    checked->list.items[1] = convert_scalar(checker, nth_member(checker, slice, 1), checked->type);
    return pointer_add(checker, OPERATION_ADD, nth_member(checker, slice, 0), checked);
}

struct node *check_element(struct checker *checker, const struct syntax *syntax)
{
    if (aggregation_at_root(syntax))
        return check_fail(checker, syntax->place, "D_OP_INCOMPAT",
                          "an aggregation cannot be read while tracing; print it with printa()");
    bool is_assigned = checker->target == syntax;
    bool may_pass_end = checker->addressed == syntax;
    struct node *array = check_object(checker, syntax->left);
    bool is_slice = type_resolve(array->type)->sequence;
    if (!type_is_pointer(array->type) && !node_is_string(array) && !is_slice)
        return check_fail(checker, syntax->place, "D_IDENT_BADREF", "%s is not an array",
                          node_type_name(checker, array));
    if (syntax->list.count != 1)
        return check_fail(checker, syntax->place, "D_ARR_BADREF", "this array is not associative, and takes one index");
    struct node *index = check_expression(checker, syntax->list.items[0]);
    if (!type_is_integer(index->type))
        return check_fail(checker, index->place, "D_OP_INCOMPAT", "an index must be an integer, not %s",
                          node_type_name(checker, index));

    if (is_slice)
        return dereference(checker, with_value(checker, array, address_in_slice, index));

    /* A string is read through its value, which may be a copy, but is changed in its place. Its last NUL stays. */
    bool is_character = is_assigned && node_is_string(array);
    if (!is_character && !has_bounds(array->type))
        return dereference(checker, pointer_add(checker, OPERATION_ADD, array, index));
    const struct type *type = type_resolve(array->type);
    uint64_t count = is_character ? type_size(type) - 1 : type->count + may_pass_end;
    if (index->kind == NODE_INTEGER && index->value >= count)
        return check_fail(checker, index->place, "D_ARR_BOUNDS", "index %lld is outside %s", (long long)index->value,
                          node_type_name(checker, array));
    struct node *node = node_over(checker, NODE_ELEMENT, is_character ? &type_char : type->target, array);
    node->right = index;
    node->value = count;
    return node;
}

/* The type that a lone name in sizeof() stands for, or NULL if it is a value. */
static const struct type *type_named_by(struct checker *checker, const struct syntax *syntax)
{
    if (syntax->kind != SYNTAX_NAME || syntax->scope != SCOPE_GLOBAL || is_builtin_name(syntax->text) ||
        find_binding(checker, syntax) || table_get(&checker->scope->symbols[SCOPE_GLOBAL], syntax->text))
        return NULL;
    return scope_find_type(checker, TYPE_TYPEDEF, syntax->text, syntax->place);
}

struct node *check_sizeof(struct checker *checker, const struct syntax *syntax)
{
    const struct type *size_type = builtin_typedef("size_t");
    const struct type *type = syntax->type ? check_type(checker, syntax->type) : type_named_by(checker, syntax->left);
    if (!type) {
        const struct node *operand = check_expression(checker, syntax->left);
        if (is_bit_field(operand))
            return check_fail(checker, syntax->place, "D_SIZEOF_BITFIELD", "a bit-field has no size in bytes");
        if (operand->kind == NODE_STRING && syntax->kind == SYNTAX_SIZEOF)
            return node_integer(checker, size_type, operand->value + 1, syntax->place);
        type = type_shown(operand->type);
    }
    if (type_size(type) == 0)
        return check_fail(checker, syntax->place, "D_SIZEOF_TYPE", "%s has no size", type_name(checker->arena, type));
    return node_integer(checker, size_type, (syntax->kind == SYNTAX_SIZEOF ? type_size : type_alignment)(type),
                        syntax->place);
}

struct node *check_member_query(struct checker *checker, const struct syntax *syntax)
{
    const struct type *type = check_type(checker, syntax->type);
    if (syntax->kind == SYNTAX_HAS_MEMBER)
        return node_integer(checker, &type_int,
                            type_is_record(type) && type_find_member(type, syntax->text, &(struct member){0}),
                            syntax->place);
    if (!type_is_record(type) || !type_is_complete(type))
        return check_fail(checker, syntax->place, "D_OFFSETOF_TYPE", "%s is not a struct or union that is defined",
                          type_name(checker->arena, type));
    const struct member *member = find_member(checker, type, syntax->text, syntax->place, "D_UNKNOWN");
    if (member->bit_width)
        return check_fail(checker, syntax->place, "D_OFFSETOF_BITFIELD", "a bit-field has no offset in bytes");
    return node_integer(checker, builtin_typedef("size_t"), member->bit_offset / 8, syntax->place);
}
