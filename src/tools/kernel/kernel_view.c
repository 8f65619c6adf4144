#include "tools/kernel/kernel_view.h"

#include "base/quantity.h"
#include "base/spelling.h"
#include "image/kernel/kallsyms.h"
#include "image/kernel/kernel_image.h"
#include "target/kernel/kernel_memory.h"
#include "target/kernel/stopped/stopped_kernel.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { JSON_VERSION = 1, ADDRESS_DIGITS = 16 };

static struct symbolic_address find_name(void *image, pid_t process, uint64_t address)
{
    (void)process;
    return kernel_image_symbolize(image, address);
}

void kernel_view_open(struct kernel_view *view, struct stopped_kernel *stopped, bool wants_json, struct warner warner)
{
    libbpf_set_print(NULL);
    *view = (struct kernel_view){.stopped = stopped,
                                 .image = stopped ? stopped->reader.image : kernel_image_create(),
                                 .wants_json = wants_json,
                                 .warner = warner};
    view->types = (struct btf_types){.arena = &view->type_arena, .kernel = view->image};
    view->printer = (struct printer){.namer = {find_name, view->image}, .reaches_terminal = true};
    view->json.text = &view->printer.text;
    if (wants_json) {
        json_open_object(&view->json, NULL);
        json_integer(&view->json, "version", JSON_VERSION);
    }
}

void kernel_view_finish(struct kernel_view *view)
{
    if (view->wants_json) {
        json_close_object(&view->json);
        text_add(&view->printer.text, "\n");
    }
}

void kernel_view_close(struct kernel_view *view)
{
    kernel_memory_close(&view->memory);
    if (!view->stopped)
        kernel_image_destroy(view->image);
    text_free(&view->printer.text);
    arena_free(&view->arena);
    arena_free(&view->type_arena);
}

struct error *kernel_view_read(struct kernel_view *view, uint64_t address, void *out, size_t size)
{
    if (view->stopped)
        return kernel_space_read(&view->stopped->reader.space, address, out, size);
    if (!view->memory)
        TRY(kernel_memory_open(view->image, &view->memory));
    return kernel_memory_read(view->memory, address, out, size);
}

bool kernel_view_decode(struct kernel_view *view, uint64_t address, struct machine_instruction *out)
{
    uint8_t bytes[LONGEST_INSTRUCTION];
    const size_t sizes[] = {smaller(sizeof bytes, PAGE_BYTES - address % PAGE_BYTES), sizeof bytes};
    for (size_t index = 0; index < COUNT_OF(sizes); index++) {
        struct error *error = kernel_view_read(view, address, bytes, sizes[index]);
        if (!error && decoder_decode(bytes, sizes[index], address, out))
            return true;
        error_free(error);
    }
    return false;
}

struct error *kernel_view_symbol(struct kernel_view *view, const char *name, uint64_t *address)
{
    const struct kallsyms *symbols = NULL;
    TRY(kernel_image_symbols(view->image, &symbols));
    const char *tick = strchr(name, '`');
    const char *module = tick ? arena_copy(&view->arena, name, tick - name) : NULL;
    struct spelling spelling = {.written = tick ? tick + 1 : name};
    struct error *error = kernel_image_find_symbol(view->image, module, spelling.written, address);
    if (error && !kallsyms_find(symbols, NULL, "init_task", &(uint64_t){0}))
        return error_advise(error, "it names no variables, since it was built without CONFIG_KALLSYMS_ALL");
    struct kernel_symbol symbol;
    for (size_t index = 0; error && kallsyms_at(symbols, index, &symbol); index++)
        if (*symbol.name && (!module || string_equals(module, symbol.module)))
            spelling_consider(&spelling, symbol.name);
    return spelling.best ? error_advise(error, "did you mean %s?", spelling.best) : error;
}

struct error *kernel_view_address(struct kernel_view *view, const char *text, uint64_t *address)
{
    /* The kernel's own messages leave out the 0x. */
    if (strlen(text) == ADDRESS_DIGITS && strspn(text, "0123456789abcdefABCDEF") == ADDRESS_DIGITS)
        text = arena_format(&view->arena, "0x%s", text);
    if (*text >= '0' && *text <= '9') {
        char *end = NULL;
        errno = 0;
        *address = strtoull(text, &end, 0);
        return *end || errno ? error_new("\"%s\" is not an address", text) : NULL;
    }
    const char *plus = strchrnul(text, '+');
    uint64_t offset = 0;
    if (*plus && !quantity_count(plus + 1, &offset))
        return error_new("\"%s\" is not an offset", plus + 1);
    TRY(kernel_view_symbol(view, arena_copy(&view->arena, text, plus - text), address));
    if (*address <= INT64_MAX)
        return error_new("each CPU has its own %.*s; print it by its name alone", (int)(plus - text), text);
    *address += offset;
    return NULL;
}

const char *kernel_view_name(struct kernel_view *view, uint64_t address)
{
    if (!kernel_image_symbolize(view->image, address).symbol)
        return NULL;
    SCOPED(text_free) struct text name = {0};
    name_address(&view->printer.namer, NAMER_KERNEL, address, &name);
    return arena_string(&view->arena, text_string(&name));
}
