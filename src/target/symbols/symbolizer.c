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
    free(symbolizer);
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
