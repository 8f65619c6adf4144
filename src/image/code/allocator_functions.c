/* A name is a prefix and a stem. Only known prefixes count, since other functions that end in "malloc" take other
 * arguments. Any other name is reached from these, as an alias or by a tail call. */
#include "image/code/allocator_functions.h"

#include "base/text.h"
#include "image/code/file_instruction.h"
#include "image/elf/imports.h"

#include <string.h>

enum { MOST_JUMPS = 4 };

/* The stems are separated by spaces, with one at each end. */
struct signature {
    enum allocator_role role;
    const char *arguments, *stems;
};

static const struct signature usual[] = {
    {ALLOCATOR_MALLOC, "0", " malloc valloc pvalloc mallocx "},
    {ALLOCATOR_MALLOC, "1", " memalign aligned_alloc "},
    {ALLOCATOR_CALLOC, "01", " calloc "},
    {ALLOCATOR_POSIX_MEMALIGN, "012", " posix_memalign "},
    {ALLOCATOR_REALLOC, "01", " realloc reallocf rallocx "},
    {ALLOCATOR_XALLOCX, "01", " xallocx "},
    {ALLOCATOR_REALLOCARRAY, "012", " reallocarray "},
    {ALLOCATOR_FREE, "0", " free cfree free_sized free_aligned_sized dallocx sdallocx "},
    {0},
};

static const struct signature operator_new[] = {
    {ALLOCATOR_MALLOC, "0", " m mRKSt9nothrow_t mSt11align_val_t mSt11align_val_tRKSt9nothrow_t "},
    {0},
};

static const struct signature operator_delete[] = {
    {ALLOCATOR_FREE, "0",
     " Pv Pvm PvRKSt9nothrow_t PvSt11align_val_t PvmSt11align_val_t PvSt11align_val_tRKSt9nothrow_t "},
    {0},
};

static const struct signature tcmalloc[] = {
    {ALLOCATOR_MALLOC, "0",
     " malloc_skip_new_handler new new_nothrow new_aligned new_aligned_nothrow newarray newarray_nothrow"
     " newarray_aligned newarray_aligned_nothrow "},
    {ALLOCATOR_FREE, "0",
     " delete delete_sized delete_nothrow delete_aligned delete_sized_aligned delete_aligned_nothrow deletearray"
     " deletearray_sized deletearray_nothrow deletearray_aligned deletearray_sized_aligned"
     " deletearray_aligned_nothrow "},
    {0},
};

static const struct signature mimalloc[] = {
    {ALLOCATOR_MALLOC, "0",
     " zalloc malloc_small zalloc_small malloc_aligned zalloc_aligned malloc_aligned_at zalloc_aligned_at new"
     " new_nothrow new_aligned new_aligned_nothrow "},
    {ALLOCATOR_MALLOC, "1",
     " heap_malloc heap_zalloc heap_malloc_small heap_malloc_aligned heap_zalloc_aligned heap_malloc_aligned_at"
     " heap_zalloc_aligned_at heap_alloc_new "},
    {ALLOCATOR_CALLOC, "01", " mallocn calloc_aligned calloc_aligned_at new_n "},
    {ALLOCATOR_CALLOC, "12", " heap_calloc heap_mallocn heap_calloc_aligned heap_calloc_aligned_at heap_alloc_new_n "},
    {ALLOCATOR_REALLOC, "01",
     " rezalloc realloc_aligned rezalloc_aligned realloc_aligned_at rezalloc_aligned_at new_realloc expand "},
    {ALLOCATOR_REALLOC, "12",
     " heap_realloc heap_rezalloc heap_realloc_aligned heap_rezalloc_aligned heap_realloc_aligned_at"
     " heap_rezalloc_aligned_at "},
    {ALLOCATOR_REALLOCARRAY, "012",
     " reallocn recalloc recalloc_aligned recalloc_aligned_at aligned_recalloc aligned_offset_recalloc new_reallocn "},
    {ALLOCATOR_REALLOCARRAY, "123", " heap_reallocn heap_recalloc heap_recalloc_aligned heap_recalloc_aligned_at "},
    {ALLOCATOR_FREE, "0", " free_size free_aligned free_size_aligned "},
    {ALLOCATOR_STRDUP, "0", " strdup "},
    {ALLOCATOR_STRDUP, "1", " heap_strdup "},
    {ALLOCATOR_STRNDUP, "01", " strndup "},
    {ALLOCATOR_STRNDUP, "12", " heap_strndup "},
    {ALLOCATOR_DESTROY, "", " heap_destroy "},
    {0},
};

static const struct signature sanitizers[] = {
    {ALLOCATOR_STRDUP, "0", " strdup __strdup "},
    {ALLOCATOR_STRNDUP, "01", " strndup __strndup "},
    {0},
};

static const struct signature tbb[] = {
    {ALLOCATOR_MALLOC, "0", " aligned_malloc "},
    {ALLOCATOR_REALLOC, "01", " aligned_realloc "},
    {ALLOCATOR_FREE, "0", " aligned_free "},
    {0},
};

static const struct signature rust[] = {
    {ALLOCATOR_MALLOC, "0", " alloc alloc_zeroed "},
    {ALLOCATOR_REALLOC, "03", " realloc "},
    {ALLOCATOR_FREE, "0", " dealloc "},
    {0},
};

static const struct signature unwinding[] = {
    {ALLOCATOR_UNWIND, "", " _Unwind_RaiseException longjmp _longjmp siglongjmp __longjmp_chk "},
    {0},
};

struct family {
    const char *prefix;
    const struct signature *signatures[2];
    bool is_reserved; /* no other function has such a name. Otherwise the file must have one that allocates. */
};

static const struct family families[] = {
    {"", {usual, unwinding}, true},
    {"_Znw", {operator_new}, true},
    {"_Zna", {operator_new}, true},
    {"_Zdl", {operator_delete}, true},
    {"_Zda", {operator_delete}, true},
    {"__libc_", {usual}, true},
    {"__wrap_", {usual}, true},
    {"__rust_", {rust}, true},
    {"__interceptor_", {usual, sanitizers}, true},
    {"je_", {usual}},
    {"_rjem_", {usual}},
    {"tc_", {usual, tcmalloc}},
    {"mi_", {usual, mimalloc}},
    {"scalable_", {usual, tbb}},
    {"scudo_", {usual}},
    {"sn_", {usual}},
    {"dl", {usual}},
    {"rp", {usual}},
};

/* Without the suffixes by which linkers tell local symbols apart, and without the mangling of Rust's own symbols. */
static const char *plain_name(const char *name, size_t *length)
{
    const char *rust_name = string_starts_with(name, "_RNvC") ? strstr(name, "___rust_") : NULL;
    name = rust_name ? rust_name + 1 : name;
    *length = strcspn(name, ".");
    bool is_plain = !name[*length] || string_starts_with(name + *length, ".lto_priv.") ||
                    string_starts_with(name + *length, ".llvm.");
    return is_plain ? name : NULL;
}

static const struct signature *find_signature(const struct family *family, const char *name, size_t length)
{
    enum { LONGEST_STEM = 40 };
    if (*family->prefix && (*name != *family->prefix || !string_starts_with(name, family->prefix)))
        return NULL;
    size_t skipped = strlen(family->prefix);
    char word[LONGEST_STEM + 3] = " ";
    if (length - skipped > LONGEST_STEM)
        return NULL;
    memcpy(word + 1, name + skipped, length - skipped);
    word[1 + length - skipped] = ' ';
    for (size_t index = 0; index < COUNT_OF(family->signatures); index++)
        for (const struct signature *each = family->signatures[index]; each && each->stems; each++)
            if (strstr(each->stems, word))
                return each;
    return NULL;
}

struct candidate {
    const struct elf_symbol *symbol;
    const struct family *family;
    const struct signature *signature; /* NULL if the name is no allocator's */
};

struct candidates {
    VECTOR_OF(struct candidate);
};

/* jemalloc can be built with any prefix, which the name of its mallocx() gives away. */
static struct family jemalloc_family(struct elf_image *image, struct arena *arena)
{
    struct family family = {NULL, {usual}};
    VECTOR_EACH(symbol, elf_symbols_of(image)) {
        if (symbol->kind != ELF_SYMBOL_FUNCTION || !string_ends_with(symbol->name, "mallocx"))
            continue;
        const char *prefix = arena_copy(arena, symbol->name, strlen(symbol->name) - strlen("mallocx"));
        if (*prefix && elf_symbol_named(image, arena_format(arena, "%sdallocx", prefix)))
            family.prefix = prefix;
    }
    return family;
}

static struct candidate recognise(const char *symbol_name, const struct family *extra)
{
    size_t length = 0;
    const char *name = plain_name(symbol_name, &length);
    for (size_t index = 0; name && index <= COUNT_OF(families); index++) {
        const struct family *family = index < COUNT_OF(families) ? &families[index] : extra;
        const struct signature *signature = family && family->prefix ? find_signature(family, name, length) : NULL;
        if (signature)
            return (struct candidate){NULL, family, signature};
    }
    return (struct candidate){0};
}

bool allocator_function_is_named(const char *name)
{
    return recognise(name, NULL).signature;
}

static bool is_in_use(const struct family *family, const struct candidates *candidates)
{
    VECTOR_EACH(candidate, candidates)
        if (candidate->family == family && candidate->signature->role < ALLOCATOR_FREE)
            return true;
    return family->is_reserved;
}

static bool act_alike(const struct signature *first, const struct signature *second)
{
    return first && first->role == second->role && string_equals(first->arguments, second->arguments);
}

/* Where the code at `address` jumps before it does anything else; or 0. */
static uint64_t jump_at(struct elf_image *image, uint64_t address)
{
    struct machine_instruction first;
    if (file_instruction_decode(image, address, &first) && first.operation == MACHINE_BRANCH_TARGET_MARK)
        address += first.length;
    return file_instruction_decode(image, address, &first) && first.flow == CONTROL_JUMPS ? first.target : 0;
}

/* Whether the code at `address` is, or leads straight to, a function whose own probe sees such calls. Rust's default
 * allocator does no more than call the C library's. */
static bool is_seen_anyway(struct elf_image *image, const struct candidates *candidates, const struct candidate *own,
                           uint64_t address)
{
    uint64_t slot = file_instruction_stub_slot(image, address);
    const char *import = slot ? import_at(image, slot) : NULL;
    if (import)
        return !string_equals(import, own->symbol->name) &&
               act_alike(recognise(import, NULL).signature, own->signature);
    if (address == own->symbol->address)
        return false;
    VECTOR_EACH(other, candidates)
        if (other->symbol->address == address && act_alike(other->signature, own->signature))
            return true;
    const struct elf_symbol *symbol = elf_symbol_surely_at(image, address);
    return symbol && strstr(symbol->name, "__rdl_");
}

/* A function that only jumps has the same arguments as its target, which others may call directly: musl does. The
 * probe moves there if `may_move`. Gives 0 if it needs none. */
static uint64_t find_code(struct elf_image *image, const struct candidates *candidates, const struct candidate *own,
                          bool may_move)
{
    uint64_t address = own->symbol->address;
    for (unsigned jumps = 0; jumps < MOST_JUMPS; jumps++) {
        uint64_t target = jump_at(image, address);
        if (is_seen_anyway(image, candidates, own, target ?: address))
            return 0;
        const struct elf_symbol *around = target ? elf_symbol_surely_at(image, target) : NULL;
        if (!target || !may_move || file_instruction_stub_slot(image, target) || (around && around->address != target))
            break;
        address = target;
    }
    return address;
}

static const struct allocator_function *find_function(const struct allocator_functions *functions, uint64_t address)
{
    VECTOR_EACH(function, functions)
        if (function->address == address)
            return function;
    return NULL;
}

static void *read_functions(struct elf_image *image, struct arena *arena)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct family jemalloc = jemalloc_family(image, &temporary);
    struct candidates candidates = {0};
    bool frees_elsewhere = false; /* if not, a block from a direct call to the target might be freed unseen */
    VECTOR_EACH(symbol, elf_symbols_of(image)) {
        bool is_code = symbol->kind == ELF_SYMBOL_FUNCTION || symbol->kind == ELF_SYMBOL_INDIRECT;
        struct candidate candidate = is_code ? recognise(symbol->name, &jemalloc) : (struct candidate){0};
        candidate.symbol = symbol;
        if (candidate.signature)
            VECTOR_PUSH(&temporary, &candidates, candidate);
        frees_elsewhere |=
            candidate.signature && string_equals(symbol->name, "free") && jump_at(image, symbol->address);
    }

    struct allocator_functions *functions = ARENA_NEW(arena, struct allocator_functions);
    VECTOR_EACH(each, &candidates) {
        if (!is_in_use(each->family, &candidates))
            continue;
        enum allocator_role role = each->signature->role;
        bool is_indirect = each->symbol->kind == ELF_SYMBOL_INDIRECT;
        uint64_t address = is_indirect ? each->symbol->address : find_code(image, &candidates, each, frees_elsewhere);
        if (address && !find_function(functions, address))
            VECTOR_PUSH(arena, functions,
                        (struct allocator_function){each->symbol->name, address, is_indirect, role,
                                                    each->signature->arguments});
        functions->allocates |= address && role < ALLOCATOR_FREE;
    }
    return functions;
}

const struct allocator_functions *allocator_functions_of(struct elf_image *image)
{
    static const struct elf_table kind = {read_functions};
    return elf_image_table(image, &kind);
}

const struct allocator_function *allocator_function_at(struct elf_image *image, uint64_t address)
{
    return find_function(allocator_functions_of(image), address);
}
