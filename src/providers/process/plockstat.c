/* The mutexes and rwlocks of processes: plockstat123:libc.so.6::mutex-acquire.
 *
 * The lock functions of a library end in each other's code, so a module has one probe for each event. */
#include "providers/process/function_sites.h"
#include "providers/process/lock_functions.h"
#include "providers/process/module_search.h"
#include "providers/process/omissions.h"
#include "target/c_library.h"

#include <string.h>

#define STEP(step) (1U << (step))

enum {
    FOLLOWS = STEP(LOCK_ENTERS) | STEP(LOCK_LEAVES),
    WAITS = STEP(LOCK_CALLS) | STEP(LOCK_ASKS),
    ADDRESS = LOCK_REGISTER_ADDRESS,
    MANNER = LOCK_REGISTER_MANNER,
    OUTCOME = LOCK_REGISTER_OUTCOME,
};

struct row {
    const char *name;
    enum lock_event event;
    bool is_shared;
    unsigned steps;       /* at which it has sites */
    unsigned needs;       /* one of these steps, without which it could never fire */
    uint8_t arguments[3]; /* the registers that hold them */
};

static const struct row rows[] = {
    {"mutex-spin", LOCK_SPIN, false, FOLLOWS | STEP(LOCK_SPINS) | WAITS, STEP(LOCK_SPINS), {ADDRESS}},
    {"mutex-spun", LOCK_SPUN, false, FOLLOWS | STEP(LOCK_SPINS) | WAITS, STEP(LOCK_SPINS), {ADDRESS, OUTCOME}},
    {"mutex-block", LOCK_BLOCK, false, FOLLOWS | WAITS, WAITS, {ADDRESS}},
    {"mutex-blocked", LOCK_BLOCKED, false, FOLLOWS | WAITS, WAITS, {ADDRESS, OUTCOME}},
    {"mutex-acquire", LOCK_ACQUIRE, false, FOLLOWS, FOLLOWS, {ADDRESS, MANNER}},
    {"mutex-release", LOCK_RELEASE, false, STEP(LOCK_ENTERS), FOLLOWS, {ADDRESS, MANNER}},
    {"mutex-error", LOCK_ERROR, false, FOLLOWS, FOLLOWS, {ADDRESS, OUTCOME}},
    {"rw-block", LOCK_BLOCK, true, FOLLOWS | WAITS, WAITS, {ADDRESS, MANNER}},
    {"rw-blocked", LOCK_BLOCKED, true, FOLLOWS | WAITS, WAITS, {ADDRESS, MANNER, OUTCOME}},
    {"rw-acquire", LOCK_ACQUIRE, true, FOLLOWS, FOLLOWS, {ADDRESS, MANNER}},
    {"rw-release", LOCK_RELEASE, true, STEP(LOCK_ENTERS), FOLLOWS, {ADDRESS, MANNER}},
    {"rw-error", LOCK_ERROR, true, FOLLOWS, FOLLOWS, {ADDRESS, MANNER, OUTCOME}},
};

static bool is_concerned(const struct row *row, const struct lock_function *lock)
{
    unsigned traits = lock->traits;
    if (lock->problem || row->is_shared != ((traits & LOCK_IS_SHARED) != 0))
        return false;
    if (row->event == LOCK_RELEASE)
        return traits & (LOCK_UNLOCKS | LOCK_AWAITS_CONDITION);
    if (row->event == LOCK_ERROR)
        return !(traits & LOCK_AWAITS_CONDITION);
    return !(traits & (row->event == LOCK_ACQUIRE ? LOCK_UNLOCKS : LOCK_UNLOCKS | LOCK_AWAITS_CONDITION | LOCK_TRIES));
}

static bool has_site(const struct sites *sites, const struct site *wanted)
{
    VECTOR_EACH(site, sites)
        if (site->instruction.address == wanted->instruction.address &&
            site->instruction.condition_code == wanted->instruction.condition_code)
            return true;
    return false;
}

static size_t count_arguments(const struct row *row)
{
    return strnlen((const char *)row->arguments, sizeof row->arguments);
}

static struct site site_for(struct provider_context *context, const struct set_file *file, const struct row *row,
                            const struct lock_function *lock, const struct lock_point *point)
{
    struct machine_operand operands[sizeof row->arguments];
    for (size_t index = 0; index < count_arguments(row); index++)
        operands[index] = (struct machine_operand){row->arguments[index], REGISTER_ZERO, .size = sizeof(uint64_t)};
    struct site site = function_site_at(context, file, point->function, &point->point, INSTRUCTION_PLAIN);
    site_set_operands(context, &site, operands, count_arguments(row));
    site.instruction.condition = SITE_IF_LOCK_EVENT;
    site.instruction.condition_code = row->event << 4 | point->step;
    site.instruction.lock_traits = lock->traits;
    return site;
}

/* None if the library has no such event. */
static struct sites sites_for(struct provider_context *context, const struct set_file *file, const struct row *row,
                              const struct lock_functions *locks)
{
    struct sites sites = {0};
    unsigned steps = 0;
    VECTOR_EACH(lock, locks) {
        VECTOR_EACH(point, lock) {
            if (!is_concerned(row, lock) || !(row->steps & STEP(point->step)))
                continue;
            struct site site = site_for(context, file, row, lock, point);
            if (!has_site(&sites, &site))
                VECTOR_PUSH(context->arena, &sites, site);
            steps |= STEP(point->step);
        }
    }
    return steps & row->needs ? sites : (struct sites){0};
}

static void list_probes(struct provider_context *context, const struct set_file *file, struct probes *out)
{
    static const struct probe_argument arguments[] = {{"uintptr_t"}, {"int"}, {"int"}};
    SCOPED(arena_free) struct arena temporary = {0};
    const struct module *module = file->module;
    if (!module->is_program && !c_library_is_module(module))
        return;
    const char *provider = scope_provider_name(file->set, PLOCKSTAT_PROVIDER, context->arena);
    struct omissions omissions = {0};
    struct lock_functions locks = lock_functions_find(module->image, &temporary);
    VECTOR_EACH(lock, &locks)
        if (lock->problem)
            omissions_add(&omissions, context, module, lock->name, lock->problem);
    omissions_report(&omissions, context, provider);
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        struct sites sites = sites_for(context, file, row, &locks);
        if (!sites.count)
            continue;
        struct probe *probe = provider_new_probe(context, (struct probe_name){provider, module->name, "", row->name});
        probe->sites = sites;
        probe->arguments = arguments;
        probe->argument_count = count_arguments(row);
        VECTOR_PUSH(context->arena, out, probe);
    }
}

static struct error *match(struct provider_context *context, struct search *search)
{
    module_probes_match(context, search, PLOCKSTAT_PROVIDER, list_probes);
    return NULL;
}

static bool explain(struct provider_context *context, const struct search *search, struct mismatch *out)
{
    if (string_equals(search->pattern.provider, PLOCKSTAT_PROVIDER)) {
        *out = (struct mismatch){FIELD_PROVIDER, "name the process too, as in plockstat$target"};
        return true;
    }
    if (!scope_is_of(&search->scope, PLOCKSTAT_PROVIDER))
        return false;
    VECTOR_EACH(file, &search->files)
        if (module_probes_of(context, file, list_probes)->count)
            return false;
    *out =
        (struct mismatch){FIELD_PROVIDER, "the process has no lock functions of glibc or musl, or is a static program "
                                          "without symbols"};
    return true;
}

const struct provider plockstat_provider = {.match = match, .explain = explain};
