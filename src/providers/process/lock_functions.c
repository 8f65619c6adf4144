#include "providers/process/lock_functions.h"

#include "image/code/result_sites.h"
#include "image/elf/elf_symbols.h"

enum { READS = LOCK_IS_SHARED, WRITES = LOCK_IS_SHARED | LOCK_WRITES, MOST_PARTS = 16 };

/* musl's condition variables and glibc's <threads.h> go through the first functions here, and need no rows. */
static const struct {
    const char *name;
    unsigned traits;
    enum { BOTH, ONLY_GLIBC, ONLY_MUSL } library;
} rows[] = {
    {"pthread_mutex_lock"},
    {"pthread_mutex_timedlock"},
    {"pthread_mutex_clocklock"},
    {"pthread_mutex_trylock", LOCK_TRIES},
    {"pthread_mutex_unlock", LOCK_UNLOCKS},
    {"pthread_cond_wait", LOCK_AWAITS_CONDITION, ONLY_GLIBC},
    {"pthread_cond_timedwait", LOCK_AWAITS_CONDITION, ONLY_GLIBC},
    {"pthread_cond_clockwait", LOCK_AWAITS_CONDITION, ONLY_GLIBC},
    {"mtx_lock", LOCK_HAS_NO_ERRNO, ONLY_MUSL},
    {"mtx_trylock", LOCK_HAS_NO_ERRNO | LOCK_TRIES, ONLY_MUSL},
    {"pthread_rwlock_rdlock", READS},
    {"pthread_rwlock_timedrdlock", READS},
    {"pthread_rwlock_clockrdlock", READS},
    {"pthread_rwlock_tryrdlock", READS | LOCK_TRIES},
    {"pthread_rwlock_wrlock", WRITES},
    {"pthread_rwlock_timedwrlock", WRITES},
    {"pthread_rwlock_clockwrlock", WRITES},
    {"pthread_rwlock_trywrlock", WRITES | LOCK_TRIES},
    {"pthread_rwlock_unlock", LOCK_IS_SHARED | LOCK_UNLOCKS},
};

struct finder {
    struct elf_image *image;
    struct arena *arena;
    uint64_t addresses[COUNT_OF(rows) + 1]; /* of each row's function or 0, and then of mtx_timedlock */
    uint64_t parts[MOST_PARTS];             /* the functions that the current one has led to */
    size_t part_count;
};

static bool is_among(uint64_t address, const uint64_t *addresses, size_t count)
{
    for (size_t index = 0; index < count; index++)
        if (addresses[index] == address)
            return true;
    return false;
}

static void add_point(struct finder *finder, struct lock_function *lock, const struct function *function,
                      const struct function_point *point, enum lock_step step)
{
    VECTOR_PUSH(finder->arena, lock, (struct lock_point){function, *point, step});
}

static bool sets_futex_arguments(const struct machine_instruction *instruction)
{
    return decoder_effect_on(instruction, register_of_system_call_argument(0)).kind != EFFECT_NONE ||
           decoder_effect_on(instruction, register_of_system_call_argument(1)).kind != EFFECT_NONE;
}

/* A system call itself takes no site: the kernel would step it, and a wait can be long. */
static void add_waits(struct finder *finder, struct lock_function *lock, const struct function *function)
{
    struct function_points points = function_instructions(finder->image, function->address, finder->arena);
    struct machine_instruction previous = {0};
    VECTOR_EACH(point, &points) {
        struct machine_instruction instruction = {0};
        if (!decoder_decode(point->code, point->code_length, point->address, &instruction))
            continue;
        if (instruction.operation == MACHINE_SPIN_HINT)
            add_point(finder, lock, function, point, LOCK_SPINS);
        if (instruction.operation == MACHINE_CALL && instruction.target &&
            !is_among(instruction.target, finder->addresses, COUNT_OF(finder->addresses)) &&
            function_examine(finder->image, instruction.target, finder->arena).exits.count)
            add_point(finder, lock, function, point, LOCK_CALLS);
        if (instruction.operation == MACHINE_SYSTEM_CALL && point > points.items && !sets_futex_arguments(&previous))
            add_point(finder, lock, function, point - 1, LOCK_ASKS);
        previous = instruction;
    }
}

static void add_part(struct finder *finder, struct lock_function *lock, uint64_t address)
{
    if (is_among(address, finder->parts, finder->part_count))
        return;
    struct function *function = ARENA_NEW(finder->arena, struct function);
    *function = function_examine(finder->image, address, finder->arena);
    if (function->problem || finder->part_count == MOST_PARTS) {
        lock->problem = function->problem ?: "makes too many tail calls";
        return;
    }
    if (finder->part_count == 0)
        add_point(finder, lock, function, &function->entry, LOCK_ENTERS);
    finder->parts[finder->part_count++] = address;
    if (!(lock->traits & (LOCK_TRIES | LOCK_UNLOCKS | LOCK_AWAITS_CONDITION)))
        add_waits(finder, lock, function);
    VECTOR_EACH(exit, &function->exits) {
        struct way_out way = way_out_at(finder->image, function, exit);
        if (way.kind == WAY_RETURNS)
            add_point(finder, lock, function, exit, LOCK_LEAVES);
        else if (way.kind == WAY_JUMPS)
            add_part(finder, lock, way.target);
        else if (exit->condition != EXIT_IF_LEAVES) /* which in these functions is a switch */
            lock->problem = "ends in a jump that cannot be followed";
    }
}

static uint64_t address_of(struct elf_image *image, const char *name)
{
    const struct elf_symbol *symbol = elf_symbol_named(image, name);
    return symbol && symbol->kind == ELF_SYMBOL_FUNCTION ? symbol->address : 0;
}

/* Each library is told by a name that its shared file exports, or one that a static program keeps. */
struct lock_functions lock_functions_find(struct elf_image *image, struct arena *arena)
{
    struct lock_functions found = {0};
    bool is_glibc = address_of(image, "__pthread_get_minstack") || address_of(image, "__lll_lock_wait");
    if (!is_glibc && !address_of(image, "__dls3") && !address_of(image, "__init_tp"))
        return found;
    struct finder finder = {image, arena};
    for (size_t index = 0; index < COUNT_OF(rows); index++)
        if (rows[index].library != (is_glibc ? ONLY_MUSL : ONLY_GLIBC))
            finder.addresses[index] = address_of(image, rows[index].name);
    finder.addresses[COUNT_OF(rows)] = address_of(image, "mtx_timedlock");
    for (size_t index = 0; index < COUNT_OF(rows); index++) {
        if (!finder.addresses[index])
            continue;
        struct lock_function lock = {rows[index].name, rows[index].traits | (is_glibc ? 0 : LOCK_OF_MUSL)};
        finder.part_count = 0;
        add_part(&finder, &lock, finder.addresses[index]);
        VECTOR_PUSH(arena, &found, lock);
    }
    return found;
}
