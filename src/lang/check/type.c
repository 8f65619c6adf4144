/* Type syntax to types, laid out as C does on 64-bit Linux. */
#include "lang/check/checker.h"

#include "base/text.h"

enum { OBJECT_SIZE_LIMIT = 256 << 20 };

static const struct type *stand_in(const struct node *failure)
{
    return failure->type;
}

void check_object_type(struct checker *checker, const struct type *type, struct place place)
{
    if (type_kind(type) == TYPE_VOID || type_kind(type) == TYPE_FUNCTION)
        check_fail(checker, place, "D_DECL_VOIDOBJ", "nothing can have the type %s", type_name(checker->arena, type));
    else if (!type_is_complete(type))
        check_fail(checker, place, "D_DECL_INCOMPLETE", "%s has not been defined, so its size is unknown",
                   type_name(checker->arena, type));
}

static const struct type *check_named_type(struct checker *checker, const struct type_syntax *syntax)
{
    const struct type *type = scope_find_type(checker, TYPE_TYPEDEF, syntax->name, syntax->place);
    if (type)
        return type;
    struct spelling spelling = {.written = syntax->name};
    for (size_t index = 0; builtin_typedef_at(index); index++)
        spelling_consider(&spelling, builtin_typedef_at(index)->name);
    spelling_consider(&spelling, "string");
    spelling_consider_keys(&spelling, &checker->scope->types);
    spelling_consider_keys(&spelling, &checker->library.pending_types);
    return stand_in(
        check_fail_spelling(checker, syntax->place, "D_SYNTAX", &spelling, "'%s' is not a type", syntax->name));
}

static unsigned check_bit_width(struct checker *checker, const struct declarator *member, const struct type *type)
{
    const struct node *width = check_expression(checker, member->value);
    if (width->kind != NODE_INTEGER || (int64_t)width->value < (member->name[0] ? 1 : 0))
        check_fail(checker, width->place, "D_DECL_BFCONST", "the width of a bit-field must be a positive constant");
    else if (!type_is_integer(type))
        check_fail(checker, member->place, "D_DECL_BFTYPE", "a bit-field must have an integer type");
    else if (width->value > 8 * type_size(type))
        check_fail(checker, width->place, "D_DECL_BFSIZE", "%s has only %u bits", type_name(checker->arena, type),
                   (unsigned)(8 * type_size(type)));
    return checker->error ? 1 : width->value;
}

/* 0 for none. */
static uint64_t check_power_of_two(struct checker *checker, const struct syntax *syntax)
{
    const struct node *node = syntax ? check_expression(checker, syntax) : NULL;
    if (node &&
        (node->kind != NODE_INTEGER || node->value > OBJECT_SIZE_LIMIT || __builtin_popcountll(node->value) != 1))
        check_fail(checker, node->place, "D_UNKNOWN", "this must be a constant power of two");
    return node && !checker->error ? node->value : 0;
}

static const struct type *integer_of_size(unsigned size, bool is_signed)
{
    static const struct type *const types[][2] = {{&type_unsigned_char, &type_signed_char},
                                                  {&type_unsigned_short, &type_short},
                                                  {&type_unsigned_int, &type_int},
                                                  {&type_unsigned_long, &type_long}};
    return types[__builtin_ctz(size)][is_signed];
}

/* A vector is taken for an array. */
static const struct type *check_declared_type(struct checker *checker, const struct declarator *declarator)
{
    const struct type *type = check_type(checker, declarator->type);
    if (declarator->attributes.integer_size && type_is_integer(type))
        type = integer_of_size(declarator->attributes.integer_size, type_is_signed(type));
    uint64_t size = check_power_of_two(checker, declarator->attributes.vector_size);
    if (!size || !type_size(type))
        return type;
    struct type *vector = (struct type *)type_array_of(checker->arena, type, size / type_size(type));
    vector->alignment = smaller(size, 16);
    return vector;
}

struct type *check_typedef(struct checker *checker, const struct declarator *declarator)
{
    struct type *type = ARENA_NEW(checker->arena, struct type);
    *type = (struct type){
        .kind = TYPE_TYPEDEF, .name = declarator->name, .target = check_declared_type(checker, declarator)};
    type->alignment = check_power_of_two(checker, declarator->attributes.alignment);
    return type;
}

/* Places one member at or after bit `next`, and returns the bit after it. */
static uint64_t add_member(struct checker *checker, struct type *record, const struct type_syntax *syntax,
                           const struct declarator *declarator, uint64_t next)
{
    struct member member = {.name = declarator->name, .type = check_declared_type(checker, declarator)};
    uint64_t asked = check_power_of_two(checker, declarator->attributes.alignment);
    struct member earlier;
    check_object_type(checker, member.type, declarator->place);
    if (member.name[0] && type_find_member(record, member.name, &earlier))
        check_fail(checker, declarator->place, "D_UNKNOWN", "there is already a member named '%s'", member.name);
    if (declarator->value)
        member.bit_width = check_bit_width(checker, declarator, member.type);
    if (checker->error)
        return next;

    bool is_packed = syntax->attributes.is_packed || declarator->attributes.is_packed;
    uint64_t alignment = larger(is_packed ? 1 : type_alignment(member.type), larger(asked, 1));
    alignment = smaller(alignment, syntax->packing ?: alignment);
    uint64_t unit = 8 * (declarator->value && !member.bit_width ? type_alignment(member.type) : alignment);
    bool fits = member.bit_width && !asked && (is_packed || syntax->packing || next % unit + member.bit_width <= unit);
    member.bit_offset = fits ? next : align_up(next, unit);
    if (member.bit_offset % 8 + member.bit_width > 64)
        check_fail(checker, declarator->place, "D_DECL_BFSIZE", "a bit-field cannot be spread over nine bytes");
    if (member.name[0] || !declarator->value) {
        VECTOR_PUSH(checker->arena, &record->members, member);
        record->alignment = larger(record->alignment, alignment);
    }
    return member.bit_offset + (declarator->value ? member.bit_width : 8 * type_size(member.type));
}

static void define_record(struct checker *checker, struct type *record, const struct type_syntax *syntax)
{
    uint64_t end = 0;
    record->alignment = larger(check_power_of_two(checker, syntax->attributes.alignment), 1);
    VECTOR_EACH(declarator, &syntax->list)
        end = larger(end, add_member(checker, record, syntax, declarator, record->kind == TYPE_STRUCT ? end : 0));
    record->size = align_up(align_up(end, 8) / 8, type_alignment(record));
    if (record->size > OBJECT_SIZE_LIMIT)
        check_fail(checker, syntax->place, "D_DECL_ARRBIG", "a type may take at most %d bytes", OBJECT_SIZE_LIMIT);
}

static void add_enumerator(struct checker *checker, struct type *type, const struct declarator *declarator,
                           int64_t value)
{
    const struct symbol *earlier = table_get(&checker->scope->symbols[SCOPE_GLOBAL], declarator->name);
    if (earlier || is_builtin_name(declarator->name))
        check_fail(checker, declarator->place, earlier && earlier->type == type ? "D_UNKNOWN" : "D_DECL_IDRED",
                   "'%s' is already defined", declarator->name);
    if (value < INT32_MIN || value > (type->is_signed ? INT32_MAX : UINT32_MAX))
        check_fail(checker, declarator->place, "D_DECL_ENOFLOW", "the value of '%s' does not fit in an int",
                   declarator->name);
    scope_add_symbol(checker, SCOPE_GLOBAL, declarator->name, SYMBOL_CONSTANT, type)->value = value;
    VECTOR_PUSH(checker->arena, &type->enumerators, (struct enumerator){declarator->name, value});
}

/* A packed enum has the smallest size that holds its values. An enum with both a negative value and one that needs an
 * unsigned int is a long. */
static void size_enumeration(struct type *type, bool is_packed)
{
    int64_t least = 0;
    int64_t most = 0;
    VECTOR_EACH(enumerator, &type->enumerators) {
        least = enumerator->value < least ? enumerator->value : least;
        most = enumerator->value > most ? enumerator->value : most;
    }
    type->is_signed = least < 0 || (!is_packed && most <= INT32_MAX);
    type->size = is_packed ? 1 : type_int.size;
    while (type_wrap(type, least) != (uint64_t)least || type_wrap(type, most) != (uint64_t)most)
        type->size *= 2;
}

/* While it is being defined it is unsigned from the first value such as `1U << 31` on, which GNU C allows. */
static void define_enumeration(struct checker *checker, struct type *type, const struct type_syntax *syntax)
{
    type->size = type_int.size;
    type->is_signed = true;
    int64_t value = 0;
    VECTOR_EACH(declarator, &syntax->list) {
        if (declarator->value) {
            const struct node *node = check_expression(checker, declarator->value);
            if (node->kind != NODE_INTEGER)
                check_fail(checker, node->place, "D_DECL_ENCONST", "an enumerator's value must be an integer constant");
            value = (int64_t)node->value;
            type->is_signed &= value <= INT32_MAX || !type_equals(node->type, &type_unsigned_int);
        }
        add_enumerator(checker, type, declarator, value);
        if (checker->error)
            return;
        value++;
    }
    size_enumeration(type, syntax->attributes.is_packed);
}

static struct type *declare_tag(struct checker *checker, const struct type_syntax *syntax)
{
    struct type *type = ARENA_NEW(checker->arena, struct type);
    *type = (struct type){.kind = syntax->tag, .name = syntax->name, .is_incomplete = true};
    if (syntax->name[0])
        table_put(&checker->scope->types, checker->arena, type_name(checker->arena, type), type);
    return type;
}

static const struct type *check_tag(struct checker *checker, const struct type_syntax *syntax)
{
    if (!syntax->has_body) {
        const struct type *known = scope_find_type(checker, syntax->tag, syntax->name, syntax->place);
        return known ? known : declare_tag(checker, syntax);
    }
    const char *key = scope_type_key(checker, syntax->tag, syntax->name);
    struct type *type = table_get(&checker->scope->types, key);
    if (type && (!type->is_incomplete || type->members.count))
        return stand_in(check_fail(checker, syntax->place, "D_DECL_TYPERED", "%s is already defined", key));
    if (!type)
        type = declare_tag(checker, syntax);
    if (syntax->tag == TYPE_ENUM)
        define_enumeration(checker, type, syntax);
    else
        define_record(checker, type, syntax);
    type->is_incomplete = false;
    return type;
}

static const struct type *check_array(struct checker *checker, const struct type_syntax *syntax)
{
    const struct type *element = check_type(checker, syntax->target);
    check_object_type(checker, element, syntax->place);
    if (!syntax->count)
        return type_array_of(checker->arena, element, 0);
    const struct node *count = check_expression(checker, syntax->count);
    if (count->kind != NODE_INTEGER || (int64_t)count->value <= 0)
        return stand_in(
            check_fail(checker, count->place, "D_DECL_ARRSUB", "an array's size must be a positive constant"));
    if (count->value > OBJECT_SIZE_LIMIT / larger(type_size(element), 1))
        return stand_in(check_fail(checker, count->place, "D_DECL_ARRBIG", "an array may take at most %d bytes",
                                   OBJECT_SIZE_LIMIT));
    return type_array_of(checker->arena, element, count->value);
}

static const struct type *check_function(struct checker *checker, const struct type_syntax *syntax)
{
    VECTOR_EACH(parameter, &syntax->list) {
        if (parameter->type->kind == TYPE_SYNTAX_TUPLE)
            check_fail(checker, parameter->place, "D_DECL_PROTO_TYPE", "a parameter cannot be an associative array");
        bool is_void = type_kind(check_type(checker, parameter->type)) == TYPE_VOID;
        if (is_void && parameter->name[0])
            check_fail(checker, parameter->place, "D_DECL_PROTO_NAME", "a void parameter cannot have a name");
        if (is_void && syntax->list.count > 1)
            check_fail(checker, parameter->place, "D_DECL_PROTO_VOID", "void must be the only parameter");
    }
    struct type *type = ARENA_NEW(checker->arena, struct type);
    *type = (struct type){.kind = TYPE_FUNCTION, .name = "", .target = check_type(checker, syntax->target)};
    return type;
}

static const struct type *check_pointer(struct checker *checker, const struct type_syntax *syntax)
{
    struct type *pointer = (struct type *)type_pointer_to(checker->arena, check_type(checker, syntax->target));
    pointer->is_userland = syntax->is_userland;
    return pointer;
}

static const struct type *resolve(struct checker *checker, const struct type_syntax *syntax)
{
    switch (syntax->kind) {
    case TYPE_SYNTAX_NAME:
        return check_named_type(checker, syntax);
    case TYPE_SYNTAX_TAG:
        return check_tag(checker, syntax);
    case TYPE_SYNTAX_POINTER:
        return check_pointer(checker, syntax);
    case TYPE_SYNTAX_ARRAY:
        return check_array(checker, syntax);
    case TYPE_SYNTAX_FUNCTION:
        return check_function(checker, syntax);
    default:
        return stand_in(check_fail(checker, syntax->place, "D_DECL_DYNOBJ",
                                   "only a global or self-> variable can be an associative array"));
    }
}

const struct type *check_type(struct checker *checker, struct type_syntax *syntax)
{
    if (syntax->resolved)
        return syntax->resolved;
    if (!check_descend(checker, syntax->place))
        return &type_int;
    const struct type *type = resolve(checker, syntax);
    checker->depth--;
    if (checker->error)
        return &type_int;
    syntax->resolved = type;
    return type;
}
