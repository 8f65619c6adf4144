/* Lowers the typed tree to IR. This header is shared by the files of this folder.
 *
 * A scalar is held in 64 bits, extended as its type says. A string, a record or an array is held as its offset in
 * linear memory. After a fault, the scratch area says which, and control goes to the end of the clause. */
#pragma once

#include "compile/compilation.h"
#include "compile/ir.h"
#include "probe/abi.h"

struct lowering {
    struct compilation *compilation;
    struct storage *storage;
    struct compiled_clause *clause;
    struct ir *ir;
    struct table bindings;                  /* operands, by the number of a NODE_LET */
    uint64_t temporaries, most_temporaries; /* their end in the scratch area */
    uint32_t end;                           /* the label */
    struct operand cursor;                  /* where the record goes on */
    bool speculates;
};

/* Something that can be read, and perhaps assigned. */
struct object {
    enum {
        OBJECT_OURS,     /* at the offset `base` + `offset` */
        OBJECT_POINTER,  /* at the address `base` + `offset` */
        OBJECT_USERLAND, /* the same, in the process */
        OBJECT_DYNAMIC,  /* `offset` bytes into the variable whose key is at `base` */
        OBJECT_AT_SITE,  /* `offset` bytes into the source value whose index is `base` */
    } space;
    struct operand base, offset;
    const struct node *node;
    uint32_t size;
    uint8_t bit_offset, bit_width;
    bool is_signed;
    const struct variable *variable; /* the dynamic one */
};

#define SCRATCH ir_scratch(0)

/* expression.c */
struct operand lower_value(struct lowering *lowering, const struct node *node);
void lower_statement(struct lowering *lowering, const struct node *node);
/* Goes to `label` if the truth of `node` is `when`. */
void lower_branch(struct lowering *lowering, const struct node *node, bool when, uint32_t label);
/* `value` as a variable of `type` would hold it. */
struct operand lower_wrap(struct lowering *lowering, struct operand value, const struct type *type);
struct operand lower_arithmetic(struct lowering *lowering, const struct node *node, const struct type *type,
                                struct operand left, struct operand right);

/* temporaries.c */
/* Room in the scratch area until the end of the statement. A word after it may be overwritten. */
struct operand lower_temporary(struct lowering *lowering, uint64_t size);
void lower_clear(struct lowering *lowering, struct operand offset, uint64_t size);
void lower_copy(struct lowering *lowering, struct operand to, struct operand from, uint64_t size);
/* After a call that can fault. */
void lower_check_fault(struct lowering *lowering, const struct node *node);
/* Faults, with `first` as the value at fault, unless `first` `opcode` `second`. */
void lower_require(struct lowering *lowering, const struct node *node, uint8_t opcode, struct operand first,
                   struct operand second, enum rt_fault fault);
/* After a call that may take memory as alloca() does. Gives its `result`. */
struct operand lower_allocated(struct lowering *lowering, const struct node *node, struct operand result);
/* A string that is not NULL. */
struct operand lower_string(struct lowering *lowering, const struct node *node);

/* object.c */
struct object lower_object(struct lowering *lowering, const struct node *node);
struct object object_member(struct lowering *lowering, struct object record, const struct node *member);
struct operand object_load(struct lowering *lowering, const struct object *object);
/* Copies its bytes to the offset `to`. */
void object_read(struct lowering *lowering, const struct object *object, struct operand to);
void object_store(struct lowering *lowering, const struct object *object, struct operand value);
struct operand lower_address(struct lowering *lowering, const struct node *node);
struct operand lower_assign(struct lowering *lowering, const struct node *node);
struct operand lower_update(struct lowering *lowering, const struct node *node);

/* record.c */
/* Writes a field of a record or a key at `to`, and returns where the next goes. */
struct operand lower_field(struct lowering *lowering, const struct node *node, struct operand to);
void lower_action(struct lowering *lowering, const struct node *node);
void lower_aggregate(struct lowering *lowering, const struct node *node);
/* The most that the actions under `node` record. */
uint64_t record_size_of(const struct node *node);
