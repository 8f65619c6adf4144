/* Inlines and translators. Their bodies are checked anew at each use, in the scope that declared them, with their
 * parameters bound to the values given there. A translation is lazy: only the members that are used get any code. */
#include "lang/check/checker.h"

#include "base/text.h"

struct surroundings {
    struct scope *scope;
    const struct binding *bindings;
    struct place use;
};

static struct surroundings enter(struct checker *checker, struct scope *home, const struct binding *bindings,
                                 struct place use)
{
    struct surroundings outside = {checker->scope, checker->bindings, checker->use};
    checker->scope = home;
    checker->bindings = bindings;
    if (!checker->use.source)
        checker->use = use;
    return outside;
}

static void leave(struct checker *checker, struct surroundings outside)
{
    checker->scope = outside.scope;
    checker->bindings = outside.bindings;
    checker->use = outside.use;
}

static const struct binding *bind(struct checker *checker, const char *name, struct node *value,
                                  const struct binding *outer)
{
    struct binding *binding = ARENA_NEW(checker->arena, struct binding);
    if (value->kind != NODE_INTEGER) {
        value = node_over(checker, NODE_LET, value->type, value);
        value->value = checker->program->let_count++;
    }
    *binding = (struct binding){name, value, outer};
    return binding;
}

struct node *find_binding(struct checker *checker, const struct syntax *name)
{
    for (const struct binding *binding = checker->bindings; binding; binding = binding->outer) {
        if (string_equals(binding->name, name->text)) {
            const struct node *value = binding->value;
            struct node *node =
                node_new(checker, value->kind == NODE_LET ? NODE_BOUND : NODE_INTEGER, value->type, name->place);
            node->value = value->value;
            return node;
        }
    }
    return NULL;
}

/* `body`, inside a copy of `let`. */
static struct node *enclose(struct checker *checker, const struct node *let, struct node *body)
{
    if (let->kind != NODE_LET)
        return body;
    struct node *node = node_over(checker, NODE_LET, body->type, let->left);
    node->value = let->value;
    node->right = body;
    node->string_size = body->string_size;
    return node;
}

struct node *with_value(struct checker *checker, struct node *value,
                        struct node *(*body)(struct checker *checker, struct node *value, void *context), void *context)
{
    const struct node *let = bind(checker, "", value, NULL)->value;
    struct node *bound = node_new(checker, NODE_BOUND, value->type, value->place);
    bound->value = let->value;
    return enclose(checker, let, body(checker, let->kind == NODE_LET ? bound : value, context));
}

static struct node *enclose_all(struct checker *checker, const struct binding *bindings, struct node *body)
{
    for (; bindings; bindings = bindings->outer)
        body = enclose(checker, bindings->value, body);
    return body;
}

/* A value of `type`, for checking a body where it is declared. */
static struct node *placeholder(struct checker *checker, const struct type *type, struct place place)
{
    return node_new(checker, NODE_ARGUMENT, type, place);
}

static struct node *inline_value(struct checker *checker, const struct symbol *symbol)
{
    struct node *value = check_lazily(checker, symbol->item->body);
    const struct node *translation = translation_of(value);
    if (translation && type_equals(translation->inner_type, symbol->type))
        return value;
    struct node *converted = convert_implicitly(checker, value, symbol->type);
    if (!converted)
        return check_fail(checker, symbol->item->body->place, "D_OP_INCOMPAT",
                          "this inline is declared as %s, but its value is %s", type_name(checker->arena, symbol->type),
                          node_type_name(checker, value));
    converted->is_read_only = true;
    return converted;
}

static const struct declarators *inline_keys(const struct symbol *symbol)
{
    static const struct declarators none;
    const struct type_syntax *type = symbol->item->declarators.items[0].type;
    return type->kind == TYPE_SYNTAX_TUPLE ? &type->list : &none;
}

void check_inline_body(struct checker *checker, const struct symbol *symbol)
{
    const struct binding *bindings = NULL;
    VECTOR_EACH(key, inline_keys(symbol))
        bindings = bind(checker, key->name, placeholder(checker, check_type(checker, key->type), key->place), bindings);
    struct surroundings outside = enter(checker, symbol->home, bindings, (struct place){0});
    inline_value(checker, symbol);
    leave(checker, outside);
}

struct node *expand_inline(struct checker *checker, const struct symbol *symbol, const struct syntax *use)
{
    const struct declarators *keys = inline_keys(symbol);
    struct fields fields = {0};
    struct surroundings outside = enter(checker, symbol->home, NULL, use->place);
    VECTOR_EACH(key, keys)
        VECTOR_PUSH(checker->arena, &fields, node_field(&(struct node){.type = check_type(checker, key->type)}));
    leave(checker, outside);

    struct nodes values = {0};
    check_keys(checker, use, &fields, false, true, &values);
    const struct binding *bindings = NULL;
    for (size_t index = 0; index < values.count; index++)
        bindings = bind(checker, keys->items[index].name, values.items[index], bindings);

    outside = enter(checker, symbol->home, bindings, use->place);
    struct node *value = enclose_all(checker, bindings, inline_value(checker, symbol));
    leave(checker, outside);
    return value;
}

/* The value that a translator gives one member. The caller has entered the translator. */
static struct node *member_value(struct checker *checker, const struct translator *translator,
                                 const struct declarator *rule, const struct member **member)
{
    *member = find_member(checker, translator->output, rule->name, rule->place, "D_XLATE_MEMB");
    struct node *value = check_lazily(checker, rule->value);
    const struct node *translation = translation_of(value);
    if (translation && type_equals(translation->inner_type, (*member)->type))
        return value;
    struct node *converted = convert_implicitly(checker, value, (*member)->type);
    if (!converted)
        return check_fail(checker, rule->value->place, "D_XLATE_INCOMPAT", "%s is %s, and cannot be given %s",
                          rule->name, type_name(checker->arena, (*member)->type), node_type_name(checker, value));
    converted->is_read_only = true;
    return converted;
}

void check_translator_body(struct checker *checker, const struct translator *translator)
{
    const struct declarator *input = &translator->item->input;
    const struct binding *binding =
        bind(checker, input->name, placeholder(checker, translator->input, input->place), NULL);
    struct surroundings outside = enter(checker, translator->home, binding, (struct place){0});
    VECTOR_EACH(rule, &translator->item->declarators)
        member_value(checker, translator, rule, &(const struct member *){NULL});
    leave(checker, outside);
}

static bool translator_fits(struct checker *checker, struct translator *translator, const struct type *output,
                            const struct type *input, bool exact)
{
    struct surroundings outside = enter(checker, translator->home, NULL, (struct place){0});
    translator->output = check_type(checker, translator->item->type);
    bool fits = type_equals(translator->output, output);
    if (fits)
        translator->input = check_type(checker, translator->item->input.type);
    leave(checker, outside);
    if (!fits || type_equals(translator->input, type_shown(input)))
        return fits;
    return !exact &&
           convert_implicitly(checker, placeholder(checker, input, translator->item->place), translator->input);
}

const struct translator *find_translator(struct checker *checker, const struct type *output, const struct type *input,
                                         bool exact)
{
    VECTOR_EACH(translator, &checker->script.translators)
        if (translator_fits(checker, *translator, output, input, exact))
            return *translator;
    if (table_get(&checker->script.types, type_name(checker->arena, type_resolve(output))) == type_resolve(output))
        return NULL;
    library_declare_translators(checker);
    VECTOR_EACH(translator, &checker->library.scope.translators)
        if (translator_fits(checker, *translator, output, input, exact))
            return *translator;
    return NULL;
}

struct node *translate(struct checker *checker, const struct type *output, struct node *input, struct place place)
{
    const struct type *record = type_kind(output) == TYPE_POINTER ? type_resolve(output)->target : output;
    const struct translator *translator = find_translator(checker, record, input->type, true);
    if (!translator)
        translator = find_translator(checker, record, input->type, false);
    if (!translator && node_is_zero(input))
        translator = find_translator(checker, record, &type_void_pointer, false);
    if (!translator || checker->error)
        return check_fail(checker, place, "D_XLATE_NONE", "there is no translator from %s to %s",
                          node_type_name(checker, input), type_name(checker->arena, output));
    struct node *converted = convert_implicitly(checker, input, translator->input);
    struct node *node = node_over(checker, NODE_TRANSLATION, &type_dynamic, converted ? converted : input);
    node->translator = translator;
    node->inner_type = output;
    return node;
}

struct node *translation_of(struct node *node)
{
    while (node->kind == NODE_LET)
        node = node->right;
    return node->kind == NODE_TRANSLATION ? node : NULL;
}

static struct node *compose(struct checker *checker, const struct translator *translator, struct place place)
{
    struct node *record = node_new(checker, NODE_COMPOSE, translator->output, place);
    VECTOR_EACH(rule, &translator->item->declarators) {
        struct node *part = node_new(checker, NODE_MEMBER, &type_void, place);
        part->right = member_value(checker, translator, rule, &part->member);
        part->type = part->member->type;
        if (translation_of(part->right) && type_is_record(part->type))
            part->right = translate_record(checker, part->right);
        if (!translation_of(part->right))
            VECTOR_PUSH(checker->arena, &record->list, part);
    }
    return record;
}

static struct node *pick(struct checker *checker, const struct translator *translator, const char *name,
                         struct place place)
{
    const struct member *member = find_member(checker, translator->output, name, place, "D_TYPE_MEMBER");
    VECTOR_EACH(rule, &translator->item->declarators)
        if (string_equals(rule->name, name))
            return member_value(checker, translator, rule, &member);
    return check_fail(checker, place, "D_XLATE_NOCONV", "the translator from %s gives no value for %s",
                      type_name(checker->arena, translator->input), name);
}

/* One member of a translation, or with no name the whole record. */
static struct node *apply(struct checker *checker, struct node *node, const char *name, struct place place)
{
    if (node->kind == NODE_LET)
        return enclose(checker, node, apply(checker, node->right, name, place));
    const struct translator *translator = node->translator;
    const struct binding *binding = bind(checker, translator->item->input.name, node->left, NULL);
    struct surroundings outside = enter(checker, translator->home, binding, place);
    struct node *value = name ? pick(checker, translator, name, place) : compose(checker, translator, place);
    value = enclose_all(checker, binding, value);
    leave(checker, outside);
    return value;
}

struct node *translate_member(struct checker *checker, struct node *node, const char *name, struct place place)
{
    return apply(checker, node, name, place);
}

struct node *translate_record(struct checker *checker, struct node *node)
{
    if (!check_descend(checker, node->place))
        return node_integer(checker, &type_int, 1, node->place);
    struct node *record = apply(checker, node, NULL, node->place);
    checker->depth--;
    return record;
}
