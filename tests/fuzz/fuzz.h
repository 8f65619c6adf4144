/* What the fuzz targets share. A target fails by crashing, so besides what the sanitizers see, it states what must
 * hold. */
#pragma once

#include "base/file.h"
#include "image/elf/elf_image.h"
#include "image/symbolic_address.h"

#include <json.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* libFuzzer calls the first once, if there is one, and then the second for each input. */
int LLVMFuzzerInitialize(int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define MUST_HOLD(condition) must_hold(condition, #condition, __FILE__, __LINE__)

static inline void must_hold(bool holds, const char *condition, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

#define MUST_SUCCEED(call) must_succeed(call, __FILE__, __LINE__)

static inline void must_succeed(const struct error *error, const char *file, int line)
{
    if (!error)
        return;
    fprintf(stderr, "%s:%d: %s\n", file, line, error->message);
    abort();
}

/* Bad input may be refused, but only with a reason. Frees the error. */
static inline bool is_refused(struct error *error)
{
    MUST_HOLD(!error || *error->message);
    error_free(error);
    return error != NULL;
}

static inline bool is_json(const char *text, size_t length)
{
    struct json_tokener *reader = json_tokener_new();
    json_tokener_set_flags(reader, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    json_object_put(json_tokener_parse_ex(reader, text, (int)length));
    bool is_valid = json_tokener_get_error(reader) == json_tokener_success;
    json_tokener_free(reader);
    return is_valid;
}

static inline void ignore_warning(void *context, const char *message)
{
    (void)context;
    (void)message;
}

/* Names as a file that is not trusted could give them. */
static inline struct symbolic_address hostile_name(void *context, pid_t process, uint64_t address)
{
    (void)context;
    static const char *const names[] = {NULL, "main", "", "a;b c\n", "\033[2J\"\\</script>", "\xc3\xa9\xff\xe2\x80"};
    static const struct source_place places[] = {{"inner\033", NULL, -1}, {NULL, "\033.c", 7}};
    return (struct symbolic_address){names[(unsigned)process % COUNT_OF(names)],
                                     names[address % COUNT_OF(names)],
                                     address >> 8,
                                     address >> 4 & 1,
                                     address >> 3 & 1,
                                     places,
                                     (address >> 5) % (COUNT_OF(places) + 1)};
}

/* The descriptor of a new file that holds the input. */
static inline int input_file(const uint8_t *bytes, size_t size)
{
    int descriptor = memfd_create("input", MFD_CLOEXEC);
    MUST_HOLD(descriptor >= 0);
    MUST_SUCCEED(file_write(descriptor, "the input", bytes, size));
    return descriptor;
}

/* NULL if the input is not ELF. */
static inline struct elf_image *input_image(const uint8_t *bytes, size_t size)
{
    static struct elf_pool pool;
    struct elf_image *image = NULL;
    return is_refused(elf_image_open(&pool, input_file(bytes, size), "the input", &image)) ? NULL : image;
}
