/* Translates random BPF programs and runs them, and holds the results against an interpreter of the instruction set. */
#include "engine/programs.h"

#include "engine/process/support.h"
#include "engine/process/translate.h"

#include <stdlib.h>
#include <sys/mman.h>

/* Register 9 points at the words, and the others are loaded from there and stored back. So are a few of the stack's. */
enum { BASE = 9, STACKED = 4, WORDS = BASE + STACKED + 3, BODY = 40, PROGRAMS = 20000, MOST_STEPS = 500 };
enum { BEFORE = 1 + 2 * STACKED + BASE, LONGEST = BEFORE + BODY + BASE + 2 * STACKED + 1 };

#define MEMORY (UINT64_C(1) << 40)

static uint64_t draw(uint64_t *state)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state >> 33;
}

#define PICK(state, ...)                                                                                               \
    ((const int64_t[]){__VA_ARGS__})[draw(state) % (sizeof(int64_t[]){__VA_ARGS__} / sizeof(int64_t))]

static uint64_t draw_value(uint64_t *state)
{
    return PICK(state, 0, 1, -1, 8, 31, 32, 64, 255, MEMORY, INT32_MIN, UINT32_MAX, INT64_MIN,
                (int64_t)(draw(state) << 33 | draw(state)));
}

static struct bpf_insn draw_instruction(uint64_t *state, unsigned done)
{
    struct bpf_insn out = {0, draw(state) % BASE, draw(state) % BASE, 0, (int32_t)draw_value(state)};
    unsigned source = PICK(state, BPF_K, BPF_X);
    unsigned base = PICK(state, BASE, BPF_REG_10);
    int word = (int)(base == BASE ? BASE + STACKED + draw(state) % 3 : draw(state) % STACKED - STACKED);
    int16_t place = (int16_t)(8 * word);
    switch (draw(state) % 8) {
    case 0:
        out.code = PICK(state, BPF_JMP, BPF_JMP32) | source |
                   PICK(state, BPF_JEQ, BPF_JNE, BPF_JSET, BPF_JGT, BPF_JGE, BPF_JLT, BPF_JLE, BPF_JSGT, BPF_JSGE,
                        BPF_JSLT, BPF_JSLE);
        out.off = (int16_t)(draw(state) % 4 ? draw(state) % smaller(BODY - done, 6) : -1 - draw(state) % (done + 1));
        break;
    case 1:
        return (struct bpf_insn){BPF_LDX | BPF_MEM | PICK(state, BPF_B, BPF_H, BPF_W, BPF_DW), out.dst_reg, base,
                                 place};
    case 2:
        return (struct bpf_insn){BPF_STX | BPF_MEM | PICK(state, BPF_B, BPF_H, BPF_W, BPF_DW), base, out.src_reg,
                                 place};
    case 3:
        return (struct bpf_insn){BPF_STX | BPF_ATOMIC | PICK(state, BPF_W, BPF_DW), base, out.src_reg, place,
                                 (int32_t)PICK(state, BPF_ADD, BPF_ADD | BPF_FETCH, BPF_OR | BPF_FETCH,
                                               BPF_AND | BPF_FETCH, BPF_AND, BPF_XCHG, BPF_CMPXCHG)};
    default:
        out.code = PICK(state, BPF_ALU, BPF_ALU64) | source |
                   PICK(state, BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_MOD, BPF_OR, BPF_AND, BPF_XOR, BPF_LSH, BPF_RSH,
                        BPF_ARSH, BPF_MOV);
        if (BPF_OP(out.code) == BPF_LSH || BPF_OP(out.code) == BPF_RSH || BPF_OP(out.code) == BPF_ARSH)
            out.imm &= BPF_CLASS(out.code) == BPF_ALU ? 31 : 63;
    }
    out.src_reg *= source == BPF_X;
    return out;
}

static uint64_t calculate(unsigned operation, uint64_t first, uint64_t second, unsigned bits)
{
    int64_t extended = bits == 64 ? (int64_t)first : (int32_t)first;
    const uint64_t results[] = {
        [BPF_ADD >> 4] = first + second,
        [BPF_SUB >> 4] = first - second,
        [BPF_MUL >> 4] = first * second,
        [BPF_DIV >> 4] = second ? first / second : 0,
        [BPF_MOD >> 4] = second ? first % second : first,
        [BPF_OR >> 4] = first | second,
        [BPF_AND >> 4] = first & second,
        [BPF_XOR >> 4] = first ^ second,
        [BPF_LSH >> 4] = first << second % bits,
        [BPF_RSH >> 4] = first >> second % bits,
        [BPF_ARSH >> 4] = extended >> second % bits,
        [BPF_MOV >> 4] = second,
    };
    return results[operation >> 4];
}

static bool holds(unsigned test, uint64_t first, uint64_t second, unsigned bits)
{
    bool is_signed = test == BPF_JSGT || test == BPF_JSGE || test == BPF_JSLT || test == BPF_JSLE;
    uint64_t sign = (uint64_t)is_signed << (bits - 1);
    bool is_less = (first ^ sign) < (second ^ sign);
    if (test == BPF_JSET)
        return first & second;
    if (first == second)
        return test == BPF_JEQ || test == BPF_JGE || test == BPF_JLE || test == BPF_JSGE || test == BPF_JSLE;
    if (test == BPF_JEQ || test == BPF_JNE)
        return test == BPF_JNE;
    return is_less == (test == BPF_JLT || test == BPF_JLE || test == BPF_JSLT || test == BPF_JSLE);
}

static void access_memory(const struct bpf_insn *each, uint64_t *words)
{
    size_t size = BPF_SIZE(each->code) == BPF_B   ? 1
                  : BPF_SIZE(each->code) == BPF_H ? 2
                  : BPF_SIZE(each->code) == BPF_W ? 4
                                                  : 8;
    uint64_t *place = &words[each->off / 8 + (each->off < 0 ? BASE + STACKED : 0)];
    uint64_t old = 0;
    uint64_t value = words[each->src_reg];
    memcpy(&old, place, size);
    if (BPF_CLASS(each->code) == BPF_LDX) {
        words[each->dst_reg] = old;
        return;
    }
    if (BPF_MODE(each->code) == BPF_ATOMIC && each->imm == BPF_CMPXCHG) {
        value = memcmp(&old, &words[0], size) == 0 ? value : old;
        words[0] = old;
    } else if (BPF_MODE(each->code) == BPF_ATOMIC) {
        value = each->imm == BPF_XCHG ? value : calculate(BPF_OP(each->imm), old, value, 64);
        words[each->src_reg] = each->imm & BPF_FETCH ? old : words[each->src_reg];
    }
    memcpy(place, &value, size);
}

/* False if it does not end. */
static bool interpret(const struct bpf_insn *body, uint64_t *words)
{
    unsigned steps = 0;
    for (const struct bpf_insn *each = body; each < body + BODY && steps < MOST_STEPS; each++, steps++) {
        unsigned class = BPF_CLASS(each->code);
        unsigned bits = class == BPF_ALU || class == BPF_JMP32 ? 32 : 64;
        uint64_t mask = UINT64_MAX >> (64 - bits);
        uint64_t first = words[each->dst_reg] & mask;
        uint64_t second = (BPF_SRC(each->code) == BPF_X ? words[each->src_reg] : (uint64_t)each->imm) & mask;
        if (class == BPF_ALU || class == BPF_ALU64)
            words[each->dst_reg] = calculate(BPF_OP(each->code), first, second, bits) & mask;
        else if (class == BPF_JMP || class == BPF_JMP32)
            each += holds(BPF_OP(each->code), first, second, bits) ? each->off : 0;
        else
            access_memory(each, words);
    }
    return steps < MOST_STEPS;
}

static void run(const struct bpf_insn *instructions, size_t count, bool is_cold, uint64_t *words)
{
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(text_free) struct text code = {0};
    struct linked_program program = program_of(instructions, count, is_cold, &arena);
    struct translation translation;
    text_append(&code, support_start, support_end - support_start);
    assert_succeeds(
        translate_program(&(struct translation_request){&program, {MEMORY, PAGE_BYTES}}, &code, &translation));
    char *memory = mmap(NULL, code.length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(memory, MAP_FAILED);
    memcpy(memory, code.bytes, code.length);
    *(struct support_parameters *)memory =
        (struct support_parameters){.stack_size = align_up(translation.stack_size, 16)};
    assert_int_equal(mprotect(memory, code.length, PROT_READ | PROT_EXEC), 0);
    ((void (*)(uint64_t *))(memory + (support_request - support_start)))(words);
    munmap(memory, code.length);
}

/* Some registers start as constants, for the folder. */
static void draw_program(uint64_t *random, struct bpf_insn *code, uint64_t *words)
{
    struct bpf_insn *next = code;
    *next++ = (struct bpf_insn)ALU(BPF_MOV, BASE, 1);
    for (int index = 0; index < STACKED; index++) {
        *next++ = (struct bpf_insn)LOAD(0, BASE, (int16_t)(8 * (BASE + index)));
        *next++ = (struct bpf_insn)STORE(BPF_REG_10, (int16_t)(8 * (index - STACKED)), 0);
    }
    for (int index = 0; index < BASE; index++) {
        bool is_constant = draw(random) % 3 == 0 && (int64_t)words[index] == (int32_t)words[index];
        *next++ = is_constant ? (struct bpf_insn)ALU_CONSTANT(BPF_MOV, index, (int32_t)words[index])
                              : (struct bpf_insn)LOAD(index, BASE, (int16_t)(8 * index));
    }
    for (unsigned index = 0; index < BODY; index++)
        *next++ = draw_instruction(random, index);
    for (int index = 0; index < BASE; index++)
        *next++ = (struct bpf_insn)STORE(BASE, (int16_t)(8 * index), index);
    for (int index = 0; index < STACKED; index++) {
        *next++ = (struct bpf_insn)LOAD(0, BPF_REG_10, (int16_t)(8 * (index - STACKED)));
        *next++ = (struct bpf_insn)STORE(BASE, (int16_t)(8 * (BASE + index)), 0);
    }
    *next = (struct bpf_insn)EXIT;
}

TEST(random_programs_give_what_the_interpreter_gives)
{
    unsigned ended = 0;
    for (uint64_t seed = 0; seed < PROGRAMS; seed++) {
        uint64_t random = seed;
        struct bpf_insn code[LONGEST];
        uint64_t words[WORDS];
        uint64_t expected[WORDS];
        for (unsigned index = 0; index < WORDS; index++)
            expected[index] = words[index] = draw_value(&random);
        draw_program(&random, code, words);
        if (!interpret(code + BEFORE, expected))
            continue;
        ended++;
        run(code, LONGEST, false, words);
        if (memcmp(words, expected, sizeof words) != 0)
            fail_msg("the program of seed %llu gives other values", (unsigned long long)seed);
    }
    assert_true(ended > PROGRAMS / 2);
}

TEST(a_call_keeps_the_callers_registers_and_stack)
{
    const struct bpf_insn code[] = {ALU(BPF_MOV, 9, 1),
                                    LOAD(6, 1, 0),
                                    LOAD(7, 1, 8),
                                    LOAD(8, 1, 16),
                                    STORE(10, -8, 6),
                                    CALL(7),
                                    LOAD(1, 10, -8),
                                    ALU(BPF_ADD, 0, 1),
                                    ALU(BPF_ADD, 0, 6),
                                    ALU(BPF_ADD, 0, 7),
                                    ALU(BPF_ADD, 0, 8),
                                    STORE(9, 0, 0),
                                    EXIT,
                                    LOAD(6, 1, 24),
                                    STORE(10, -8, 6),
                                    LOAD(0, 10, -8),
                                    EXIT};
    for (int is_cold = 0; is_cold < 2; is_cold++) {
        uint64_t words[] = {1, 10, 100, 1000};
        run(code, COUNT_OF(code), is_cold, words);
        assert_int_equal(words[0], 1112);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_programs_give_what_the_interpreter_gives),
        cmocka_unit_test(a_call_keeps_the_callers_registers_and_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
