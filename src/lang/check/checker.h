/* What the parts of the checker share.
 *
 * The first error is kept in the checker. A function that fails, or is called after that, returns a harmless stand-in
 * (the integer 1, or the type int), so its callers carry on and only the outermost has to look. */
#pragma once

#include "base/spelling.h"
#include "lang/parse/parse.h"
#include "lang/program_input.h"
#include "lang/tree.h"

enum symbol_kind { SYMBOL_VARIABLE, SYMBOL_CONSTANT, SYMBOL_INLINE, SYMBOL_EXTERN };

struct symbol {
    enum symbol_kind kind;
    const struct type *type;
    struct variable *variable;
    int64_t value;
    const struct item *item; /* an inline's */
    struct scope *home;
};

struct translator {
    const struct item *item;
    const struct type *output;
    const struct type *input; /* a library's is resolved when it is first a candidate */
    struct scope *home;
};

/* The script's names hide the library's, and the library never sees the script's. */
struct scope {
    struct table symbols[SCOPE_COUNT];
    struct table types; /* by "name" or "struct name" */
    struct {
        VECTOR_OF(struct translator *);
    } translators;
};

struct library {
    bool is_parsed;
    struct library_files files;
    struct scope scope;
    struct table pending_symbols, pending_types; /* names to the items that declare them */
    struct table declared;                       /* the items that have been checked, by address */
    struct items translators;
};

/* The input of a translator, or a key of an inline array. */
struct binding {
    const char *name;
    const struct node *value; /* a constant, or a NODE_LET */
    const struct binding *outer;
};

/* What the statements of a clause have done so far, since speculation restricts their order. */
struct clause_state {
    const struct subroutine *yielding_builtin; /* the last that it has used */
    struct clause *clause;
    bool records, commits, speculates, is_under_if;
};

struct checker {
    struct arena *arena;
    const struct program_input *input;
    const struct options *options;
    const struct environment *environment;
    struct program *program;
    struct macros macros;
    struct parse_context parsing;
    struct scope script;
    struct library library;
    struct table aggregations;
    struct table unmatched[SCOPE_COUNT]; /* by the name that each assigns: statements of clauses that are left out */
    struct table passed_over;            /* where aggregations were used that only those had assigned */
    uint32_t clauses_written;

    struct scope *scope;
    const struct binding *bindings;
    struct place use;               /* the place in the script that a library's code is being checked for */
    const struct syntax *target;    /* what the latest assignment changes */
    const struct syntax *addressed; /* what the latest & is applied to */
    const struct syntax *statement; /* the latest expression whose value is not used */
    struct clause_state state;
    unsigned depth;
    size_t node_count;
    struct error *error;
};

/* The type of what has no value of its own: a translation or an aggregation. No operator takes it. */
extern const struct type type_dynamic;

/* checker.c */
PRINTF_LIKE(4, 5)
struct node *check_fail(struct checker *checker, struct place place, const char *tag, const char *format, ...);
/* Adds "did you mean" beside the carets. */
PRINTF_LIKE(5, 6)
struct node *check_fail_spelling(struct checker *checker, struct place place, const char *tag,
                                 const struct spelling *spelling, const char *format, ...);
/* Keeps an error from elsewhere, which may be NULL. Returns whether there was one. */
bool check_keep(struct checker *checker, struct error *error, struct place place, const char *tag);
bool check_descend(struct checker *checker, struct place place);
struct node *node_new(struct checker *checker, enum node_kind kind, const struct type *type, struct place place);
struct node *node_over(struct checker *checker, enum node_kind kind, const struct type *type, struct node *left);
struct node *node_integer(struct checker *checker, const struct type *type, uint64_t value, struct place place);
const char *node_type_name(struct checker *checker, const struct node *node);
bool node_is_zero(const struct node *node);
bool node_is_string(const struct node *node);

/* scope.c */
struct symbol *scope_find_symbol(struct checker *checker, enum variable_scope where, const char *name);
struct symbol *scope_add_symbol(struct checker *checker, enum variable_scope where, const char *name,
                                enum symbol_kind kind, const struct type *type);
struct variable *scope_add_variable(struct checker *checker, enum variable_scope where, const char *name,
                                    const struct type *type);
/* `kind` is TYPE_TYPEDEF or that of a tag. Looks in the library and the kernel too. NULL if there is none. */
const struct type *scope_find_type(struct checker *checker, enum type_kind kind, const char *name, struct place place);
const char *scope_type_key(struct checker *checker, enum type_kind kind, const char *name);
/* For parse_context.names_type. */
bool scope_names_type(void *context, const char *name);
void spelling_consider_keys(struct spelling *spelling, const struct table *table);
/* Splits module`name. The module is NULL where none is written. */
const char *split_module(struct checker *checker, const char *scoped, const char **module);

/* library.c */
void library_parse(struct checker *checker);
void library_declare_symbol(struct checker *checker, const char *name);
void library_declare_type(struct checker *checker, const char *key);
void library_declare_translators(struct checker *checker);
/* NULL if the dependency is met, otherwise what is missing. */
const char *library_missing(struct checker *checker, const struct dependency *dependency);

/* type.c */
const struct type *check_type(struct checker *checker, struct type_syntax *syntax);
/* Fails unless objects of `type` can exist. */
struct type *check_typedef(struct checker *checker, const struct declarator *declarator);
void check_object_type(struct checker *checker, const struct type *type, struct place place);

/* declaration.c */
void check_declaration(struct checker *checker, const struct item *item);

/* convert.c */
/* `node` as a value of `type`, as an assignment converts it; or NULL, with no error, where that is not allowed. */
struct node *convert_implicitly(struct checker *checker, struct node *node, const struct type *type);
struct node *convert_scalar(struct checker *checker, struct node *node, const struct type *type);
struct node *convert_to_string(struct checker *checker, struct node *node);
/* An array becomes a pointer to its first element. */
struct node *convert_array(struct checker *checker, struct node *node);
/* A pointer to `target` that points at `object`. */
struct node *node_address(struct checker *checker, struct node *object, const struct type *target);
struct node *check_cast(struct checker *checker, const struct syntax *syntax);

/* expression.c */
struct node *check_expression(struct checker *checker, const struct syntax *syntax);
/* As check_expression(), but leaves a string of Go's as the struct that it is. */
struct node *check_object(struct checker *checker, const struct syntax *syntax);
/* As check_object(), but leaves a translated record for a member to be picked from. */
struct node *check_lazily(struct checker *checker, const struct syntax *syntax);
struct node *check_scalar(struct checker *checker, const struct syntax *syntax, const char *tag, const char *what);

/* operator.c */
struct node *check_unary(struct checker *checker, const struct syntax *syntax);
struct node *check_binary(struct checker *checker, const struct syntax *syntax);
struct node *check_conditional(struct checker *checker, const struct syntax *syntax);
/* Its two halves. The second is for a condition that is not a constant. */
struct node *check_condition(struct checker *checker, const struct syntax *conditional);
struct node *check_arms(struct checker *checker, const struct syntax *syntax, struct node *condition);
/* Fails on a division by a constant zero. */
bool check_divisor(struct checker *checker, enum operation operation, const struct node *right);
/* How many bytes a pointer moves by when `count` is added to it. */
struct node *pointer_step(struct checker *checker, const struct node *pointer, struct node *count);
struct node *pointer_add(struct checker *checker, enum operation operation, struct node *pointer, struct node *count);

/* variable.c */
struct node *check_name(struct checker *checker, const struct syntax *syntax);
struct node *check_index(struct checker *checker, const struct syntax *syntax);
/* What an assignment names. Where that is a new variable, makes it with `type`. */
struct node *check_target(struct checker *checker, const struct syntax *syntax, const struct type *type);
/* Whether assigning to `syntax` would make a new variable. */
bool names_new_variable(struct checker *checker, const struct syntax *syntax);
/* For `!seen[key]`, which in DTrace may come before any assignment, and then makes a global array of int64_t. */
void declare_if_new_array(struct checker *checker, const struct syntax *syntax);
/* Checks one use's keys against those of the first use, or sets them if it is the first. */
void check_keys(struct checker *checker, const struct syntax *use, struct fields *keys, bool first, bool declared,
                struct nodes *out);
bool is_builtin_name(const char *name);
struct node *argument_node(struct checker *checker, unsigned index, struct place place);

/* source_value.c */
struct node *check_typed_argument(struct checker *checker, uint64_t index, struct place place);
struct node *check_program_global(struct checker *checker, const struct syntax *syntax);
/* For locals.count or ``main.count. NULL if the dot selects a member. */
struct node *check_dotted_name(struct checker *checker, const struct syntax *syntax);
bool is_locals(const struct syntax *syntax);

/* assign.c */
struct node *check_assign(struct checker *checker, const struct syntax *syntax);
struct node *check_increment(struct checker *checker, const struct syntax *syntax);

/* saved_pointer.c */
void note_saved_pointer(struct checker *checker, struct node *assignment);

/* access.c */
struct node *check_member(struct checker *checker, const struct syntax *syntax);
struct node *check_dereference(struct checker *checker, const struct syntax *syntax);
struct node *check_address(struct checker *checker, const struct syntax *syntax);
struct node *check_element(struct checker *checker, const struct syntax *syntax);
struct node *check_sizeof(struct checker *checker, const struct syntax *syntax);
struct node *check_member_query(struct checker *checker, const struct syntax *syntax);
/* Fails with a suggestion where there is no such member. */
const struct member *find_member(struct checker *checker, const struct type *record, const char *name,
                                 struct place place, const char *tag);

/* expansion.c: inlines and translators */
struct node *expand_inline(struct checker *checker, const struct symbol *symbol, const struct syntax *use);
void check_inline_body(struct checker *checker, const struct symbol *symbol);
void check_translator_body(struct checker *checker, const struct translator *translator);
const struct translator *find_translator(struct checker *checker, const struct type *output, const struct type *input,
                                         bool exact);
struct node *translate(struct checker *checker, const struct type *output, struct node *input, struct place place);
/* The NODE_TRANSLATION that `node` yields, or NULL. */
struct node *translation_of(struct node *node);
struct node *translate_member(struct checker *checker, struct node *node, const char *name, struct place place);
struct node *translate_record(struct checker *checker, struct node *node);
/* `body` of a value that it may use twice. */
struct node *with_value(struct checker *checker, struct node *value,
                        struct node *(*body)(struct checker *checker, struct node *value, void *context),
                        void *context);
struct node *find_binding(struct checker *checker, const struct syntax *name);

/* call.c */
struct node *check_call(struct checker *checker, const struct syntax *syntax);
struct node *call_subroutine(struct checker *checker, const struct subroutine *subroutine,
                             const struct syntax_list *arguments, struct place place);
struct node *check_subroutine_call(struct checker *checker, const struct subroutine *subroutine,
                                   const struct syntax *call);
bool check_argument_count(struct checker *checker, const struct syntax *call, size_t least, size_t most);
/* Argument `index` of `call`, converted. */
struct node *check_argument(struct checker *checker, const char *function, const struct syntax_list *arguments,
                            size_t index, enum value_class class);
void check_destructive(struct checker *checker, const char *name, struct place place);

/* action.c */
/* NULL if the call is no action. */
struct node *check_action(struct checker *checker, const struct syntax *call);
void consider_action_names(struct spelling *spelling);
struct node *action_trace(struct checker *checker, struct node *value);

/* aggregation.c */
struct node *check_aggregate(struct checker *checker, const struct syntax *assignment);
struct node *check_aggregation_name(struct checker *checker, const struct syntax *syntax);
bool is_aggregating_function(const char *name);
void consider_aggregating_names(struct spelling *spelling);
/* The aggregation that `syntax` starts with, as in @name[key]; or NULL. */
const struct syntax *aggregation_at_root(const struct syntax *syntax);

/* clause.c */
/* Tells the environment of the modules that a clause names by their paths. */
void announce_files(struct checker *checker, const struct item *item, size_t script);
void check_clause(struct checker *checker, const struct item *item, size_t script);

/* unmatched.c */
void note_unmatched(struct checker *checker, const struct syntax *statement);
/* For a name, or an element, that is not known. NULL if no such clause assigns it. */
struct node *declare_if_unmatched(struct checker *checker, const struct syntax *use);
/* Whether an action has aggregations, and nothing can ever be in them. */
bool acts_only_on_unmatched(struct checker *checker, const struct syntax *call);

/* stand_in.c. Each gives NULL if there is nothing to stand in. */
struct node *stand_in_for_symbol(struct checker *checker, const struct syntax *use);
struct node *stand_in_for_call(struct checker *checker, const struct syntax *call);
struct node *stand_in_for_member(struct checker *checker, struct node *pointer, const struct syntax *use);
struct node *stand_in_for_enumerator(struct checker *checker, const char *tag, const char *name, struct place place);
