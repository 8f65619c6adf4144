/* A checked program to BPF. Each clause is compiled once; link.h puts clauses and runtime together into programs. */
#pragma once

#include "compile/code.h"
#include "compile/storage.h"

struct compiled_clause {
    const struct code *code;
    uint32_t record_size; /* the most that one firing records */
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

/* All but the storage's data lives in `arena`. Call compilation_free() even when this fails. */
MUST_CHECK struct error *compile_program(const struct program *program, struct arena *arena, struct compilation *out);
void compilation_free(struct compilation *compilation);

/* The code sets `done` in the scratch area when the probe is not to fire. */
MUST_CHECK struct error *compile_prologue(struct compilation *compilation, const struct prologue *prologue,
                                          struct compiled_clause *out);

/* Appends the code of every clause as text. */
void compilation_list(const struct compilation *compilation, struct text *out);
