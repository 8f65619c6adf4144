#include "tools/doctor/doctor.h"

#include "tools/doctor/trial.h"

#include <errno.h>

static void conclude(struct finding *finding, enum outcome outcome, struct error *error, struct arena *arena)
{
    finding->outcome = outcome;
    finding->reason = arena_string(arena, error->message);
    error_free(error);
}

static struct error *find_out(struct doctor *doctor, struct finding *finding)
{
    const struct feature *feature = finding->feature;
    struct arena *arena = &doctor->arena;
    struct error *refusal = feature->ask ? feature->ask() : NULL;
    finding->outcome = OUTCOME_WORKS;
    if (refusal)
        conclude(finding, OUTCOME_FAILS, refusal, arena);
    if (refusal || !feature->command[0])
        return NULL;
    struct error *error = trial_run(feature, arena, &finding->reason);
    if (error && error->number == EINTR)
        return error;
    if (error)
        conclude(finding, OUTCOME_UNTRIED, error, arena);
    else if (finding->reason)
        finding->outcome = OUTCOME_FAILS;
    return NULL;
}

struct error *doctor_try(struct doctor *doctor, const struct feature *feature, const struct finding **out)
{
    struct arena *arena = &doctor->arena;
    *out = table_get(&doctor->findings, feature->name);
    if (*out)
        return NULL;
    struct finding *finding = ARENA_NEW(arena, struct finding);
    *finding = (struct finding){feature, OUTCOME_UNTRIED};
    table_put(&doctor->findings, arena, feature->name, finding);
    *out = finding;

    if (feature->builds_on) {
        const struct feature *base = NULL;
        const struct finding *below = NULL;
        TRY(feature_find(feature->builds_on, &base));
        TRY(doctor_try(doctor, base, &below));
        if (below->outcome != OUTCOME_WORKS) {
            finding->reason =
                below->outcome == OUTCOME_FAILS ? arena_format(arena, "%s must work first", base->name) : below->reason;
            return NULL;
        }
    }
    if (feature->side_effect && !doctor->allows_side_effects) {
        finding->reason = arena_format(arena, "%s; -w tries it all the same", feature->side_effect);
        return NULL;
    }
    return find_out(doctor, finding);
}
