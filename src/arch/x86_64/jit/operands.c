#include "arch/x86_64/jit/operands.h"

void put_target(struct emitter *emitter, const struct block *target)
{
    encode_number(emitter->code, 0, 4);
    VECTOR_PUSH(emitter->arena, &emitter->fixups, (struct fixup){emitter->code->length, target});
}

struct x86_address stack_word(const struct emitter *emitter, unsigned index)
{
    return (struct x86_address){X86_RBP,
                                (int32_t)(emitter->frames + emitter->routine->frames_size + index * sizeof(uint64_t))};
}

unsigned location_of(const struct step *step)
{
    return step->location + (step->is_spilled ? GENERAL_REGISTERS : 0);
}

struct move move_of(unsigned to, struct term term)
{
    int from = term_has_location(term) ? (int)location_of(term.step) : -1;
    return (struct move){to, term_is_of(term, STEP_SCRATCH) ? SCRATCH_REGISTER : from, term};
}

static bool is_register(int location)
{
    return location >= 0 && location < GENERAL_REGISTERS;
}

int term_register(struct term term)
{
    int location = move_of(0, term).from;
    return is_register(location) && !term.addend ? location : -1;
}

/* Gives the register that has the value of the term's step. */
static unsigned fetch_step(struct emitter *emitter, const struct move *move, unsigned spare)
{
    const struct step *step = move->term.step;
    if (is_register(move->from))
        return move->from;
    if (move->from >= 0) {
        encode_load(emitter->code, spare, stack_word(emitter, move->from - GENERAL_REGISTERS));
    } else if (step->kind == STEP_FRAME) {
        encode_memory(emitter->code, WIDE, 0x8d, spare, (struct x86_address){X86_RBP, emitter->frames + step->number});
    } else {
        encode_number(emitter->code, 0x48 | (spare >> 3) << 2 | 0x8d << 8 | ((spare & 7) << 3 | X86_RBP) << 16, 3);
        put_target(emitter, step->routine->layout.items[0]);
    }
    return spare;
}

static struct x86_address address_of(struct emitter *emitter, const struct move *move, unsigned spare)
{
    struct term term = move->term;
    uint64_t in_memory = term.addend - emitter->memory;
    if (!term.step && is_displacement(in_memory))
        return (struct x86_address){MEMORY_REGISTER, (int32_t)in_memory};
    if (!term.step) {
        encode_constant(emitter->code, spare, term.addend);
        return (struct x86_address){spare};
    }
    if (term.step->kind == STEP_FRAME && is_displacement(term.addend + emitter->frames + term.step->number))
        return (struct x86_address){X86_RBP, (int32_t)(term.addend + emitter->frames + term.step->number)};
    unsigned base = fetch_step(emitter, move, spare);
    return is_displacement(term.addend) ? (struct x86_address){base, (int32_t)term.addend}
                                        : (struct x86_address){MEMORY_REGISTER, (int32_t)in_memory, true, base};
}

struct x86_address term_as_address(struct emitter *emitter, struct term term, unsigned spare)
{
    const struct move move = move_of(spare, term);
    return address_of(emitter, &move, spare);
}

static unsigned fetch(struct emitter *emitter, const struct move *move, unsigned spare)
{
    if (move->term.step && !move->term.addend)
        return fetch_step(emitter, move, spare);
    if (!move->term.step)
        encode_constant(emitter->code, spare, move->term.addend);
    else
        encode_memory(emitter->code, WIDE, 0x8d, spare, address_of(emitter, move, spare));
    return spare;
}

unsigned term_in_register(struct emitter *emitter, struct term term, unsigned spare)
{
    const struct move move = move_of(spare, term);
    return fetch(emitter, &move, spare);
}

void term_load(struct emitter *emitter, unsigned to, struct term term)
{
    encode_move(emitter->code, to, term_in_register(emitter, term, to));
}

unsigned result_register(const struct step *step)
{
    return step->weight && !step->is_spilled ? step->location : X86_RAX;
}

void keep_result(struct emitter *emitter, const struct step *step, unsigned from)
{
    if (step->is_spilled)
        encode_store(emitter->code, stack_word(emitter, step->location), from);
    else if (step->weight)
        encode_move(emitter->code, step->location, from);
}

static void make_move(struct emitter *emitter, const struct move *move)
{
    if (move->from == (int)move->to && !move->term.addend)
        return;
    if (is_register((int)move->to))
        encode_move(emitter->code, move->to, fetch(emitter, move, move->to));
    else
        encode_store(emitter->code, stack_word(emitter, move->to - GENERAL_REGISTERS), fetch(emitter, move, X86_RCX));
}

static bool is_awaited(const struct move *moves, size_t count, const struct move *move)
{
    for (const struct move *other = moves; other < moves + count; other++)
        if (other != move && other->from == (int)move->to)
            return true;
    return false;
}

/* When each move that is left would spoil another's source, they form rings. One is broken through %rax. */
void move_all(struct emitter *emitter, struct move *moves, size_t count)
{
    while (count) {
        struct move *move = moves;
        while (move < moves + count && is_awaited(moves, count, move))
            move++;
        if (move < moves + count) {
            make_move(emitter, move);
            *move = moves[--count];
            continue;
        }
        make_move(emitter, &(struct move){X86_RAX, moves->from, {moves->term.step}});
        moves->from = X86_RAX;
    }
}
