/* Pointers that are assigned. In DTrace a string such as pr_psargs lies in the kernel, so scripts keep a pointer to it
 * and use that later. Here it is a temporary, so what the pointer leads to is kept along with it. */
#include "lang/check/checker.h"

static bool lies_in_place(const struct node *object)
{
    while (object->kind == NODE_MEMBER || object->kind == NODE_ELEMENT)
        object = object->left;
    if (object->kind == NODE_VARIABLE)
        return !variable_is_dynamic(object->variable);
    return object->kind == NODE_STRING ||
           (!node_is_string(object) && (object->kind == NODE_DEREFERENCE || object->kind == NODE_SOURCE_VALUE));
}

static bool is_local_string(const struct node *node)
{
    return node->kind == NODE_VARIABLE && node->variable->scope == SCOPE_CLAUSE;
}

/* Marks where `value` takes the address of a temporary. Returns whether it may point at something that will be gone. */
static bool keep_temporaries(struct node *value)
{
    if (!type_is_scalar(value->type) || type_size(value->type) != sizeof(uint64_t))
        return false;
    switch (value->kind) {
    case NODE_VARIABLE:
        return value->variable->points_at_copy;
    case NODE_ADDRESS:
        value->is_kept =
            !lies_in_place(value->left) && !type_resolve(value->type)->is_userland && type_size(value->left->type);
        return value->is_kept;
    case NODE_CONVERT:
        if (!node_is_string(value->left))
            return keep_temporaries(value->left);
        value->is_kept = !lies_in_place(value->left);
        return value->is_kept || is_local_string(value->left);
    case NODE_BINARY:
    case NODE_CONDITIONAL: {
        bool first = keep_temporaries(value->left);
        return keep_temporaries(value->right) || first;
    }
    case NODE_ASSIGN:
    case NODE_LET:
        return keep_temporaries(value->right);
    case NODE_UPDATE:
        return keep_temporaries(value->left);
    case NODE_SEQUENCE:
        return keep_temporaries(value->list.items[value->list.count - 1]);
    default:
        return false;
    }
}

void note_saved_pointer(struct checker *checker, struct node *assignment)
{
    if (checker->error || !keep_temporaries(assignment->right))
        return;
    checker->program->needs |= NEED_ALLOCA;
    if (assignment->left->kind == NODE_VARIABLE && type_kind(assignment->left->type) == TYPE_POINTER)
        assignment->left->variable->points_at_copy = true;
}
