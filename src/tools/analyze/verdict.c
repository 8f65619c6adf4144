#include "tools/analyze/verdict.h"

static const struct {
    const char *key, *title;
} verdicts[] = {
    [VERDICT_HEALTHY] = {"healthy", "Healthy"},
    [VERDICT_UNKNOWN] = {"unknown", "Unknown"},
    [VERDICT_BLOCKED] = {"blocked", "Blocked"},
    [VERDICT_DEADLOCK] = {"deadlock", "Deadlock"},
    [VERDICT_DEAD_OWNER] = {"dead-owner", "Lock held by a dead thread"},
    [VERDICT_NULL_DEREFERENCE] = {"null-dereference", "Null dereference"},
    [VERDICT_WILD_POINTER] = {"wild-pointer", "Wild pointer"},
    [VERDICT_READ_ONLY_WRITE] = {"read-only-write", "Write to read-only memory"},
    [VERDICT_BAD_CALL] = {"bad-call", "Call through a bad pointer"},
    [VERDICT_STACK_EXHAUSTION] = {"stack-exhaustion", "Stack exhaustion"},
    [VERDICT_SMASHED_STACK] = {"smashed-stack", "Smashed stack"},
    [VERDICT_MISALIGNED_ACCESS] = {"misaligned-access", "Misaligned access"},
    [VERDICT_BUS_ERROR] = {"bus-error", "Bus error"},
    [VERDICT_DIVISION_BY_ZERO] = {"division-by-zero", "Division by zero"},
    [VERDICT_ARITHMETIC_FAULT] = {"arithmetic-fault", "Arithmetic fault"},
    [VERDICT_ILLEGAL_INSTRUCTION] = {"illegal-instruction", "Illegal instruction"},
    [VERDICT_FAILED_ASSERTION] = {"failed-assertion", "Failed assertion"},
    [VERDICT_HEAP_CORRUPTION] = {"heap-corruption", "Heap corruption"},
    [VERDICT_HEAP_OVERRUN] = {"heap-overrun", "Heap overrun"},
    [VERDICT_HEAP_UNDERRUN] = {"heap-underrun", "Heap underrun"},
    [VERDICT_USE_AFTER_FREE] = {"use-after-free", "Use after free"},
    [VERDICT_DOUBLE_FREE] = {"double-free", "Double free"},
    [VERDICT_BAD_FREE] = {"bad-free", "Free of a bad pointer"},
    [VERDICT_BUFFER_OVERFLOW] = {"buffer-overflow", "Buffer overflow"},
    [VERDICT_UNCAUGHT_EXCEPTION] = {"uncaught-exception", "Uncaught C++ exception"},
    [VERDICT_UNHANDLED_EXCEPTION] = {"unhandled-exception", "Unhandled exception"},
    [VERDICT_THROWN_EXCEPTION] = {"thrown-exception", "Thrown exception"},
    [VERDICT_HEAP_EXHAUSTION] = {"heap-exhaustion", "Heap exhaustion"},
    [VERDICT_PANIC] = {"panic", "Panic"},
    [VERDICT_ABORT] = {"abort", "Abort"},
    [VERDICT_SIGNAL] = {"signal", "Fatal signal"},
};

const char *verdict_key(enum verdict verdict)
{
    return verdicts[verdict].key;
}

const char *verdict_title(enum verdict verdict)
{
    return verdicts[verdict].title;
}
