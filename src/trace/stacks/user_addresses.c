#include "trace/stacks/user_addresses.h"

#include "base/clock.h"
#include "probe/managed.h"
#include "target/symbols/locations.h"

#include <unistd.h>

/* A copy lies behind those of other firings, which may still be writing theirs. */
enum { WAITS_FOR_A_COPY = 20, WAIT_MICROSECONDS = 500 };

/* How far one value has been read. */
struct reading {
    struct user_addresses *addresses;
    const struct value *value;
    uint64_t time; /* of the record; 0 for a key */
    bool next_is_return;
    bool has_runtime;                   /* a frame has been in the file of a runtime whose frames a copy lacks */
    bool has_generator, has_left_files; /* one has been in a file that `generates_all`, and one in none */

    /* From the last place */
    uint64_t place;
    struct code_file *file;
    uint64_t shift; /* an address, less its offset in the file */
};

static void set_place(struct reading *reading, uint64_t address, uint64_t place)
{
    struct code_files *files = reading->addresses->symbolizer->files;
    reading->place = place;
    reading->file = (int64_t)place > 0 ? code_files_find(files, place >> RT_PLACE_PAGE_BITS) : NULL;
    reading->shift = (address / PAGE_BYTES - place % (1 << RT_PLACE_PAGE_BITS)) * PAGE_BYTES;
}

/* A file that is not ELF may hold generated code, as a memory file does. */
static uint64_t locate_outside_files(const struct reading *reading, struct user_address address)
{
    struct locations *locations = reading->addresses->symbolizer->locations;
    if (!reading->place)
        return locations_nowhere(locations, address.address);
    uint64_t rounded = reading->place & RT_PLACE_TIME ? reading->place - RT_PLACE_TIME : clock_now();
    return locations_in_generated_code(locations, address, reading->value->process, reading->time ?: rounded);
}

static uint64_t locate(struct reading *reading, uint64_t word)
{
    struct user_addresses *addresses = reading->addresses;
    struct user_address address = {word, reading->next_is_return, addresses->options->noresolve};
    uint64_t site = word - address.is_return;
    uint64_t own = 0;
    struct code_file *file = mapping_lists_find(addresses->lists, reading->value->mappings, site, &own);
    if (!file && reading->file && !reading->file->is_not_elf &&
        (!reading->file->module.image || code_file_address(reading->file, site - reading->shift, &own)))
        file = reading->file;
    reading->has_runtime |= file && file->is_runtime && !file->has_steps && !file->generates_all;
    reading->has_generator |= file && file->generates_all;
    reading->has_left_files |= !file;
    bool interrupts = false;
    uint64_t location =
        file ? locations_in_file(addresses->symbolizer->locations, address, file, own + address.is_return, &interrupts)
             : locate_outside_files(reading, address);
    reading->next_is_return = !interrupts;
    return location;
}

static void add_word(struct text *out, uint64_t word)
{
    text_append(out, &word, sizeof word);
}

static bool is_mark(uint64_t word)
{
    return word - RT_CUT_MARK < RT_CUT_KINDS || word - RT_COPY_MARK < RT_PLACE_FOLLOWS;
}

/* Returns the mark that the words end in, or 0. */
static uint64_t locate_frames(struct reading *reading, struct cursor words, struct text *out)
{
    while (words.left) {
        uint64_t word = cursor_integer(&words, sizeof word);
        if (is_mark(word))
            return word;
        if (rt_word_is(word, RT_HEIGHT_MARK)) {
            add_word(&reading->addresses->heights, word - RT_HEIGHT_MARK);
            continue;
        }
        struct user_addresses *addresses = reading->addresses;
        add_word(&addresses->starts, out->length);
        if (rt_word_is(word, RT_JIT_FRAME)) {
            addresses->key_imprecision =
                managed_codes_locate_generated(addresses->managed, addresses->symbolizer->locations, word, out)
                    ?: addresses->key_imprecision;
            reading->next_is_return = true;
            continue;
        }
        if (word / RT_PLACE_FOLLOWS == 1) {
            word -= RT_PLACE_FOLLOWS;
            set_place(reading, word, cursor_integer(&words, sizeof word));
        }
        add_word(out, locate(reading, word));
    }
    return 0;
}

/* Only probes in the kernel make copies, and they have no lists. */
static bool take_ending(const struct reading *reading, uint64_t number, struct text *out)
{
    struct user_addresses *addresses = reading->addresses;
    for (unsigned round = 0; !reading->value->mappings && round <= WAITS_FOR_A_COPY; round++) {
        if (stack_copies_take(addresses->copies, number, out))
            return true;
        if (!notices_have_copies(addresses->notices))
            break;
        if (round)
            usleep(WAIT_MICROSECONDS);
        notices_serve(addresses->notices, UINT64_MAX);
    }
    return false;
}

/* Cuts a language's frames off the end of the words, and returns them. A place can look like one of them. */
static struct cursor split_managed(struct cursor *words)
{
    struct cursor rest = *words;
    for (struct cursor next = rest; next.left; rest = next) {
        uint64_t word = cursor_integer(&next, sizeof word);
        if (rt_word_is(word, RT_MANAGED_FRAME))
            break;
        if (word / RT_PLACE_FOLLOWS == 1)
            cursor_integer(&next, sizeof word);
    }
    words->left -= rest.left;
    return rest;
}

/* Where the locations of the anchor's frame start. */
static size_t start_of_frame(const struct user_addresses *addresses, uint64_t anchor)
{
    size_t count = anchor % (1 << RT_MANAGED_INDEX_BITS);
    uint64_t height = (anchor - RT_MANAGED_ANCHOR) >> RT_MANAGED_INDEX_BITS;
    for (struct cursor heights = cursor_over(text_string(&addresses->heights), addresses->heights.length);
         heights.left && cursor_integer(&heights, sizeof height) <= height;)
        count++;
    const struct text *starts = &addresses->starts;
    return count < starts->length / sizeof(uint64_t) ? ((const uint64_t *)starts->bytes)[count] : SIZE_MAX;
}

/* Puts a language's frames among the native ones, which `out` has from `start` on. */
static void merge_managed(struct user_addresses *addresses, struct cursor words, struct text *out, size_t start)
{
    SCOPED(text_free) struct text natives = {0};
    SCOPED(text_free) struct text run = {0};
    text_append(&natives, text_string(out) + start, out->length - start);
    text_truncate(out, start);
    size_t done = 0;
    while (words.left) {
        uint64_t word = cursor_integer(&words, sizeof word);
        if (rt_word_is(word, RT_MANAGED_FRAME))
            add_word(&run, managed_codes_locate(addresses->managed, addresses->symbolizer->locations, word));
        if (!rt_word_is(word, RT_MANAGED_ANCHOR))
            continue;
        size_t end = larger(smaller(start_of_frame(addresses, word) - start, natives.length), done);
        text_append(out, text_string(&natives) + done, end - done);
        text_append(out, text_string(&run), run.length);
        text_truncate(&run, 0);
        done = end;
    }
    text_append(out, text_string(&natives) + done, natives.length - done);
}

/* Appends the frames, and returns how many. */
static size_t locate_words(struct reading reading, struct cursor words, struct text *out)
{
    size_t start = out->length;
    struct cursor managed = split_managed(&words);
    text_truncate(&reading.addresses->heights, 0);
    text_truncate(&reading.addresses->starts, 0);
    managed_codes_serve(reading.addresses->managed);
    uint64_t mark = locate_frames(&reading, words, out);
    if (mark >= RT_COPY_MARK) {
        SCOPED(text_free) struct text ending = {0};
        mark = take_ending(&reading, mark - RT_COPY_MARK, &ending)
                   ? locate_frames(&reading, cursor_over(text_string(&ending), ending.length), out)
                   : RT_CUT_MARK + RT_CUT_NO_RULE;
    }
    struct cursor first = managed;
    bool is_missed = cursor_integer(&first, sizeof mark) == (RT_MANAGED_FRAME | RT_KEY_MISSED << RT_MANAGED_INDEX_BITS);
    bool may_lack = reading.has_runtime || (reading.has_generator && (reading.has_left_files || mark));
    if (managed.left && (!is_missed || may_lack))
        merge_managed(reading.addresses, managed, out, start);
    if (mark)
        add_word(out, mark);
    return (out->length - start) / sizeof mark;
}

static size_t locate_stack(struct reading reading, struct text *out)
{
    return locate_words(reading, cursor_over(reading.value->bytes, reading.value->length * sizeof(uint64_t)), out);
}

static uint64_t locate_address(struct reading reading)
{
    uint64_t word = reading.value->integer;
    if (!is_mark(word)) {
        set_place(&reading, word, reading.value->place);
        return locate(&reading, word);
    }
    SCOPED(text_free) struct text frames = {0};
    locate_words(reading, cursor_over(&word, sizeof word), &frames);
    struct cursor first = cursor_over(text_string(&frames), frames.length);
    return cursor_integer(&first, sizeof word);
}

static bool is_user_address(const struct field *field)
{
    return field->kind == FIELD_USER_SYMBOL || field->kind == FIELD_USER_MODULE || field->kind == FIELD_USER_ADDRESS;
}

static bool has_user_field(const struct fields *fields)
{
    VECTOR_EACH(field, fields)
        if (field->kind == FIELD_USER_STACK || is_user_address(field))
            return true;
    return false;
}

static void locate_values(struct user_addresses *addresses, const struct performed_action *performed, uint64_t time)
{
    for (size_t index = 0; index < performed->action->fields.count; index++) {
        struct value value = performed->values[index];
        const struct reading reading = {addresses, &performed->values[index], time};
        if (value.field->kind == FIELD_USER_STACK)
            value.length = locate_stack(reading, &addresses->frames);
        else if (is_user_address(value.field))
            value.integer = locate_address(reading);
        text_append(&addresses->values, &value, sizeof value);
    }
}

/* The buffers move as they grow, so the pointers into them are set last. */
static void point_at_values(struct user_addresses *addresses)
{
    struct performed_action *actions = (struct performed_action *)addresses->actions.bytes;
    struct value *value = (struct value *)addresses->values.bytes;
    const uint8_t *frames = (const uint8_t *)text_string(&addresses->frames);
    for (struct performed_action *action = actions; action < actions + addresses->firing.action_count; action++) {
        action->values = value;
        for (; value < action->values + action->action->fields.count; value++) {
            if (value->field->kind == FIELD_USER_STACK) {
                value->bytes = frames;
                frames += value->length * sizeof(uint64_t);
            }
        }
    }
    addresses->firing.actions = actions;
}

const struct firing *user_addresses_in_firing(struct user_addresses *addresses, const struct firing *firing)
{
    bool has_any = false;
    for (size_t index = 0; index < firing->action_count; index++)
        has_any |= has_user_field(&firing->actions[index].action->fields);
    if (!has_any)
        return firing;
    notices_take_files(addresses->notices);
    text_truncate(&addresses->actions, 0);
    text_truncate(&addresses->values, 0);
    text_truncate(&addresses->frames, 0);
    addresses->firing = *firing;
    text_append(&addresses->actions, firing->actions, firing->action_count * sizeof *firing->actions);
    for (size_t index = 0; index < firing->action_count; index++)
        locate_values(addresses, &firing->actions[index], firing->timestamp);
    point_at_values(addresses);
    return &addresses->firing;
}

static void add_to_key(struct user_addresses *addresses, const struct value *value)
{
    struct text *key = &addresses->key;
    const struct reading reading = {addresses, value};
    add_word(key, (uint32_t)value->process);
    size_t second = key->length;
    add_word(key, 0);
    uint64_t word = is_user_address(value->field) ? locate_address(reading) : locate_stack(reading, key);
    memcpy(key->bytes + second, &word, sizeof word);
    if (is_user_address(value->field))
        add_word(key, 0);
}

/* A key that is damaged is left for the store to refuse. */
const struct aggregate_delta *user_addresses_in_key(struct user_addresses *addresses,
                                                    const struct aggregate_delta *delta)
{
    if (!has_user_field(&delta->aggregation->keys))
        return delta;
    notices_take_files(addresses->notices);
    text_truncate(&addresses->key, 0);
    addresses->key_imprecision = NULL;
    struct cursor cursor = cursor_over(delta->key, delta->key_size);
    VECTOR_EACH(field, &delta->aggregation->keys) {
        const uint8_t *start = cursor.next;
        struct value value = value_read(field, &cursor);
        if (cursor.failed)
            return delta;
        if (field->kind == FIELD_USER_STACK || is_user_address(field))
            add_to_key(addresses, &value);
        else
            text_append(&addresses->key, start, cursor.next - start);
    }
    addresses->imprecision.all += delta->words[0];
    if (addresses->key_imprecision) {
        addresses->imprecision.count += delta->words[0];
        addresses->imprecision.reason = addresses->key_imprecision;
    }
    addresses->delta = *delta;
    addresses->delta.key = (const uint8_t *)addresses->key.bytes;
    addresses->delta.key_size = addresses->key.length;
    return &addresses->delta;
}

void user_addresses_free(struct user_addresses *addresses)
{
    text_free(&addresses->actions);
    text_free(&addresses->values);
    text_free(&addresses->frames);
    text_free(&addresses->heights);
    text_free(&addresses->starts);
    text_free(&addresses->key);
}
