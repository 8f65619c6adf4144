#include "target/symbols/locations.h"

#include "base/table.h"
#include "base/text.h"
#include "image/go/go_unwind.h"
#include "image/unwind/eh_frame.h"
#include "target/symbols/perf_maps.h"

#include <stdlib.h>
#include <string.h>

enum { FEWEST_TO_SWEEP = 1 << 16 };
enum { IN_SOURCE = 2 }; /* as `is_return`: the rest of the key stands for a file, a function and a line */

/* It has no padding, so its bytes compare. */
struct location_key {
    uint64_t owner;       /* a file's identity, or a process's number among the perf maps */
    uint64_t own_address; /* in a file; for generated code, 0 or a hash of a later name than its first */
    uint64_t address;     /* in the process, or 0 if that will never be shown */
    uint32_t is_return, is_generated;
};

struct location {
    struct location_key key;
    uint32_t index;
    bool is_marked;
    struct code_file *file;
    pid_t process; /* these two are for generated code */
    uint64_t time;
    int first_line;                /* of a language's function */
    struct symbolic_address *name; /* once it is fixed: one block, with its places and strings */
};

struct locations {
    VECTOR_OF(struct location *); /* NULL where one has been freed */
    size_t first_free, kept;
    struct table by_key;
    struct perf_maps *perf_maps;
    struct warner warner;
    struct arena arena, answer;
};

struct locations *locations_create(struct perf_maps *perf_maps, struct warner warner)
{
    struct locations *locations = memory_allocate(1, sizeof *locations);
    *locations = (struct locations){.perf_maps = perf_maps, .warner = warner};
    return locations;
}

void locations_destroy(struct locations *locations)
{
    locations_sweep(locations);
    arena_free(&locations->answer);
    arena_free(&locations->arena);
    free(locations);
}

static struct location *intern(struct locations *locations, struct location_key key)
{
    struct location *location = table_find(&locations->by_key, &key, sizeof key);
    if (location)
        return location;
    while (locations->first_free < locations->count && locations->items[locations->first_free])
        locations->first_free++;
    if (locations->first_free == locations->count)
        VECTOR_PUSH(&locations->arena, locations, NULL);
    location = locations->items[locations->first_free] = memory_allocate(1, sizeof *location);
    *location = (struct location){key, locations->first_free};
    table_insert(&locations->by_key, &location->key, sizeof key, location);
    return location;
}

static struct location *location_of(const struct locations *locations, uint64_t word)
{
    return word - LOCATION_MARK < locations->count ? locations->items[word - LOCATION_MARK] : NULL;
}

static size_t size_of(const char *string)
{
    return string ? strlen(string) + 1 : 0;
}

static const char *move_string(const char *string, char **room)
{
    const char *copy = string ? memcpy(*room, string, size_of(string)) : NULL;
    *room += size_of(string);
    return copy;
}

static void fix_name(struct location *location, struct symbolic_address name)
{
    size_t size = sizeof name + size_of(name.module) + size_of(name.symbol);
    for (size_t index = 0; index < name.place_count; index++)
        size += sizeof *name.places + size_of(name.places[index].function) + size_of(name.places[index].file);
    location->name = memory_allocate(1, size);
    struct source_place *places = (struct source_place *)(location->name + 1);
    char *room = (char *)(places + name.place_count);
    for (size_t index = 0; index < name.place_count; index++) {
        places[index] = name.places[index];
        places[index].function = move_string(places[index].function, &room);
        places[index].file = move_string(places[index].file, &room);
    }
    name.module = move_string(name.module, &room);
    name.symbol = move_string(name.symbol, &room);
    name.places = places;
    *location->name = name;
}

/* The return address of a signal handler follows no call. Code that has unwind rules always has a name. */
uint64_t locations_in_file(struct locations *locations, struct user_address address, struct code_file *file,
                           uint64_t own_address, bool *interrupts)
{
    struct elf_image *image = code_file_read(file);
    uint64_t site = own_address - address.is_return;
    const struct frame_range *range = image ? frame_range_at(image, site) : NULL;
    const struct go_function *function = image ? go_function_at(image, site) : NULL;
    bool is_signal_frame = range ? range->is_signal_frame : image && go_is_signal_frame(image, site);
    *interrupts = is_signal_frame || (function && go_is_injected(function));
    struct location *location =
        intern(locations, (struct location_key){file->identity, image ? own_address : 0,
                                                (range || function) && !address.is_shown ? 0 : address.address,
                                                address.is_return && !is_signal_frame});
    if (!location->file)
        location->file = file;
    return LOCATION_MARK + location->index;
}

static bool find_generated(struct locations *locations, const struct location *location, struct symbolic_address *out)
{
    const struct location_key *key = &location->key;
    if (!perf_maps_find(locations->perf_maps, location->process, key->address - key->is_return, location->time, out))
        return false;
    out->offset += key->is_return;
    return true;
}

static void fix_generated(struct locations *locations, struct location *location)
{
    struct symbolic_address name;
    if (!location->name && find_generated(locations, location, &name))
        fix_name(location, name);
}

static uint64_t hash_name(const struct symbolic_address *name)
{
    return name && name->symbol ? (hash_bytes(name->symbol, strlen(name->symbol)) + name->offset) | 2 : 1;
}

/* Code may be listed after it has run, so the first location at an address stays open for the name that comes. */
uint64_t locations_in_generated_code(struct locations *locations, struct user_address address, pid_t process,
                                     uint64_t time)
{
    struct location wanted = {
        {perf_maps_owner(locations->perf_maps, process, time), 0, address.address, address.is_return, true},
        .process = process,
        .time = time};
    if (!wanted.key.owner)
        return locations_nowhere(locations, address.address);
    struct location *location = intern(locations, wanted.key);
    if (!location->process) {
        location->process = process;
        location->time = time;
    }
    struct symbolic_address name = {0};
    if (find_generated(locations, &wanted, &name))
        fix_name(&wanted, name);
    fix_generated(locations, location);
    wanted.key.own_address = hash_name(wanted.name);
    if (wanted.key.own_address != hash_name(location->name)) {
        location = intern(locations, wanted.key);
        if (!location->name)
            fix_name(location, wanted.name ? *wanted.name : name);
    }
    free(wanted.name);
    return LOCATION_MARK + location->index;
}

uint64_t locations_in_source(struct locations *locations, const char *module, struct source_place place, int first_line,
                             bool is_in_script)
{
    const char *file = place.file ?: "";
    struct location *location =
        intern(locations,
               (struct location_key){hash_bytes(file, strlen(file)), hash_bytes(place.function, strlen(place.function)),
                                     (uint64_t)first_line << 32 | (uint32_t)place.line, .is_return = IN_SOURCE});
    if (!location->name)
        fix_name(location, (struct symbolic_address){module, place.function, .is_in_script = is_in_script,
                                                     .places = &place, .place_count = place.line != 0});
    location->first_line = first_line;
    return LOCATION_MARK + location->index;
}

uint64_t locations_nowhere(struct locations *locations, uint64_t address)
{
    return address ? LOCATION_MARK + intern(locations, (struct location_key){.address = address})->index : 0;
}

static struct symbolic_address name_in_file(struct locations *locations, const struct location *location,
                                            enum name_detail detail)
{
    struct code_file *file = location->file;
    if (!location->key.own_address || !code_file_read(file))
        return (struct symbolic_address){file->module.name};
    arena_free(&locations->answer);
    struct symbolic_address name =
        module_name_at(&file->module, location->key.own_address - location->key.is_return,
                       code_file_has_changed(file) ? NAME_FROM_MEMORY : detail, &locations->warner, &locations->answer);
    name.offset += location->key.is_return;
    return name;
}

struct symbolic_address locations_name(struct locations *locations, uint64_t word, enum name_detail detail)
{
    struct location *location = location_of(locations, word);
    if (!location)
        return (struct symbolic_address){.offset = word};
    if (location->key.is_generated)
        fix_generated(locations, location);
    struct symbolic_address name = {.offset = location->key.address};
    if (location->name)
        name = *location->name;
    else if (location->file)
        name = name_in_file(locations, location, detail);
    name.address = location->key.is_return == IN_SOURCE ? 0 : location->key.address;
    return name;
}

struct source_place locations_definition(struct locations *locations, uint64_t word)
{
    const struct location *location = location_of(locations, word);
    if (location && location->first_line && location->name->place_count)
        return (struct source_place){location->name->symbol, location->name->places->file, location->first_line};
    struct code_file *file = location ? location->file : NULL;
    if (!file || !location->key.own_address || !code_file_read(file) || code_file_has_changed(file))
        return (struct source_place){0};
    arena_free(&locations->answer);
    return module_definition_at(&file->module, location->key.own_address - location->key.is_return, &locations->warner,
                                &locations->answer);
}

struct code_site locations_site(struct locations *locations, uint64_t word)
{
    const struct location *location = location_of(locations, word);
    struct code_file *file = location ? location->file : NULL;
    if (!file || !location->key.own_address || !code_file_read(file) || code_file_has_changed(file))
        return (struct code_site){0};
    return module_site_at(&file->module, location->key.own_address - location->key.is_return);
}

const struct module *locations_pin(struct locations *locations, uint64_t word, uint64_t *address)
{
    const struct location *location = location_of(locations, word);
    *address = !location                                     ? word
               : location->file && location->key.own_address ? location->key.own_address
                                                             : location->key.address;
    if (!location || !location->file)
        return NULL;
    location->file->is_pinned = true;
    return &location->file->module;
}

void locations_leave_files(struct locations *locations, enum name_detail detail)
{
    VECTOR_EACH(each, locations) {
        struct location *location = *each;
        if (!location || !location->file || !location->file->is_closing)
            continue;
        if (!location->name)
            fix_name(location, name_in_file(locations, location, detail));
        location->file = NULL;
    }
}

bool locations_are_too_many(const struct locations *locations)
{
    return locations->by_key.count > 2 * locations->kept + FEWEST_TO_SWEEP;
}

void locations_mark(struct locations *locations, uint64_t word)
{
    struct location *location = location_of(locations, word);
    if (location)
        location->is_marked = true;
}

void locations_sweep(struct locations *locations)
{
    table_free(&locations->by_key);
    VECTOR_EACH(each, locations) {
        struct location *location = *each;
        if (location && location->is_marked) {
            location->is_marked = false;
            table_insert(&locations->by_key, &location->key, sizeof location->key, location);
        } else if (location) {
            free(location->name);
            free(location);
            *each = NULL;
        }
    }
    locations->first_free = 0;
    locations->kept = locations->by_key.count;
}
