/* Builds the steps of probe/site_values.h for one value at one site. */
#pragma once

#include "image/dwarf/prototype.h"
#include "image/elf/debug_file.h"
#include "machine/registers.h"
#include "probe/site_values.h"

struct steps {
    VECTOR_OF(struct rt_step);
    bool has_piece;     /* that is not lost */
    bool needs_vectors; /* only the process engine can run all of them */
    const char *loss;   /* why a piece is lost, to follow "it"; or NULL if none is */
};

/* What the registers and the memory hold as a site fires. */
struct site_state {
    struct elf_image *image;
    struct debug_file *debug;
    bool is_program;
    uint64_t address;          /* of the site */
    uint64_t stands_for;       /* the instruction at which DWARF is asked */
    uint64_t function_address; /* of the function that has the code */
    Dwarf_Die function;
    enum frame_stage { FRAME_BUILT, FRAME_UNBUILT, FRAME_GONE } stage;
    /* Statements without code share an instruction with the next, and a variable then has a location for each. All but
     * the last cover no address. This says which is wanted: between the two, it is not known which holds. */
    enum location_turn { TURN_LAST, TURN_FIRST, TURN_BETWEEN } turn;
    uint32_t
        stale_registers; /* a bit for each that the site's instruction has yet to set; memory is stale too if any */
};

struct step_builder {
    const struct site_state *site;
    struct steps steps;
    Dwarf_Die type;
    uint64_t size, covered;
    size_t piece;        /* the index of the one in hand */
    unsigned depth;      /* of the stack after the steps so far */
    const char *failure; /* of the piece in hand */
    struct arena *arena;
};

#define OPTIMISED_OUT "is optimised out"

struct step_builder steps_begin(const struct site_state *site, Dwarf_Die type, struct arena *arena);
struct steps steps_end(struct step_builder *builder);

/* Pieces must come in order. What lies between them is lost, unless it is padding. */
void steps_begin_piece(struct step_builder *builder, uint64_t start, uint64_t size);
/* `kind` is RT_STEP_IN_MEMORY or RT_STEP_IN_WORD. If the piece has failed, it becomes a lost one. */
void steps_end_piece(struct step_builder *builder, enum rt_operation kind);
void steps_fail(struct step_builder *builder, const char *reason);

void steps_add(struct step_builder *builder, enum rt_operation operation, uint64_t operand);
/* `which` is of enum machine_register. */
void steps_add_register(struct step_builder *builder, unsigned which, int64_t addend);
/* Pushes where an address of the file is in the process. */
void steps_add_address(struct step_builder *builder, uint64_t address);
/* Gives what steps_land() takes, to make the branch go to the next step that is then added. */
size_t steps_add_branch(struct step_builder *builder);
void steps_land(struct step_builder *builder, size_t branch);

/* Whole pieces: a constant, and a value that is where the calling convention puts it. */
void steps_add_bytes(struct step_builder *builder, uint64_t start, const void *bytes, uint64_t size);
void steps_add_parts(struct step_builder *builder, const struct parameter *parameter);
