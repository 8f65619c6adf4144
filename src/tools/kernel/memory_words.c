/* Prints the kernel's memory as plain words, for fathom kernel memory. */
#include "tools/kernel/kernel_view.h"

#include "base/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { USUAL_WORDS = 16, MOST_WORDS = 1 << 20 };

struct error *kernel_word_count(const char *text, uint64_t *out)
{
    *out = USUAL_WORDS;
    if (text && (!quantity_count(text, out) || *out - 1 >= MOST_WORDS))
        return error_new("the count must be from 1 to %d, not \"%s\"", MOST_WORDS, text);
    return NULL;
}

static void add_word(struct kernel_view *view, uint64_t address, uint64_t word)
{
    const char *name = kernel_view_name(view, word);
    if (view->wants_json) {
        json_open_object(&view->json, NULL);
        json_address(&view->json, "address", address);
        json_address(&view->json, "value", word);
        json_string(&view->json, "symbol", name);
        json_close_object(&view->json);
        return;
    }
    char letters[sizeof word];
    memcpy(letters, &word, sizeof word);
    for (size_t index = 0; index < sizeof word; index++)
        if (!isascii(letters[index]) || !isprint(letters[index]))
            letters[index] = '.';
    text_format(&view->printer.text, "%016" PRIx64 ": %016" PRIx64 "  %.8s%s%s\n", address, word, letters,
                name ? "  " : "", name ?: "");
}

struct error *kernel_report_words(struct kernel_view *view, const char *place, uint64_t count)
{
    uint64_t address = 0;
    uint64_t *words = ARENA_ARRAY(&view->arena, uint64_t, count);
    TRY(kernel_view_address(view, place, &address));
    TRY(kernel_view_read(view, address, words, count * sizeof *words));
    if (view->wants_json)
        json_open_array(&view->json, "words");
    for (uint64_t index = 0; index < count; index++)
        add_word(view, address + index * sizeof *words, words[index]);
    if (view->wants_json)
        json_close_array(&view->json);
    return NULL;
}
