#include "target/symbols/symbolizer.h"

#include "base/clock.h"
#include "target/process/processes.h"
#include "target/symbols/locations.h"
#include "target/symbols/perf_maps.h"

#include <stdlib.h>

#define FRESH_FOR (10 * MILLISECOND)

struct symbolizer *symbolizer_create(struct processes *processes, struct warner warner)
{
    struct symbolizer *symbolizer = memory_allocate(1, sizeof *symbolizer);
    *symbolizer = (struct symbolizer){processes, code_files_create(), perf_maps_create(warner), .warner = warner};
    symbolizer->locations = locations_create(symbolizer->perf_maps, warner);
    return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    locations_destroy(symbolizer->locations);
    perf_maps_destroy(symbolizer->perf_maps);
    code_files_destroy(symbolizer->files);
    arena_free(&symbolizer->answer);
    arena_free(&symbolizer->arena);
    free(symbolizer);
}

void symbolizer_begin(struct symbolizer *symbolizer)
{
    struct process *target = processes_at(symbolizer->processes, 0);
    if (target)
        VECTOR_EACH(module, space_modules(process_space(target)))
            VECTOR_PUSH(&symbolizer->arena, &symbolizer->first_modules, *module);
}

static void tell_if_late(struct symbolizer *symbolizer, const struct module *module)
{
    VECTOR_EACH(first, &symbolizer->first_modules)
        if (*first == module)
            return;
    if (!symbolizer->has_told_of_late_module)
        warn_user(&symbolizer->warner,
                  "%%A named a saved number by %s, which was loaded during the run; if other code was there earlier, "
                  "record the address with uaddr()",
                  module->name);
    symbolizer->has_told_of_late_module = true;
}

static struct symbolic_address find(struct symbolizer *symbolizer, pid_t process, uint64_t address,
                                    enum name_detail detail)
{
    if (address_is_location(address))
        return locations_name(symbolizer->locations, address, detail);
    struct symbolic_address found = {.offset = address};
    struct process *member = address ? processes_find(symbolizer->processes, process) : NULL;
    if (!member)
        return found;
    if (clock_now() - symbolizer->refreshed > FRESH_FOR) {
        process_refresh(member);
        perf_maps_add_member(symbolizer->perf_maps, member, false);
        symbolizer->refreshed = clock_now();
    }
    const struct module *module = space_module_at(process_space(member), address);
    if (module && space_module_is_successor(process_space(member), module))
        return found;
    if (module && symbolizer->first_modules.count)
        tell_if_late(symbolizer, module);
    arena_free(&symbolizer->answer);
    if (module && module->image)
        return module_name_at(module, address - module->bias, detail, &symbolizer->warner, &symbolizer->answer);
    if (module)
        return (struct symbolic_address){.module = module->name, .offset = address - module->start};
    perf_maps_find(symbolizer->perf_maps, process, address, clock_now(), &found);
    return found;
}

struct symbolic_address symbolizer_find(struct symbolizer *symbolizer, pid_t process, uint64_t address)
{
    return find(symbolizer, process, address, NAME_OF_FUNCTION);
}

struct symbolic_address symbolizer_find_source(struct symbolizer *symbolizer, pid_t process, uint64_t address)
{
    return find(symbolizer, process, address, NAME_WITH_SOURCE);
}
