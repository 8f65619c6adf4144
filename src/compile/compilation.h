/* What the compiler makes of a program: the code of each clause, and the layout of its storage. */
#pragma once

#include "compile/code.h"
#include "compile/storage.h"

struct compiled_clause {
    const struct code *code;
    uint32_t record_size; /* the most that one firing records */
    bool has_command;     /* an action that the tracer carries out, such as printa() or clear() */
    uint32_t table_size;  /* the most that it adds to an aggregation table */
    bool may_fault, may_exit, uses_locals;
    unsigned needs; /* enum subroutine_need */
    struct {
        VECTOR_OF(uint32_t);
    } variables; /* the index of each that it uses, as often as it does */
};

struct compilation {
    const struct program *program;
    struct arena *arena;
    struct storage storage;
    struct compiled_clause *clauses; /* one for each of the program's */
    /* Where faults happen, by rt_fault_report.place. The first stands for none, and has no source. */
    struct {
        VECTOR_OF(struct place);
    } places;
    uint32_t scratch_size;   /* up to the end of the temporaries */
    uint32_t largest_record; /* or aggregation entry */
};
