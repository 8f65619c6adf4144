/* Prints the kernel's table of system calls, for fathom kernel syscalls. */
#include "tools/kernel/kernel_view.h"

#include "image/kernel/kallsyms.h"
#include "image/kernel/kernel_image.h"
#include "machine/kernel_abi.h"
#include "providers/kernel/syscall_names.h"

#include <inttypes.h>

enum { MOST_CALLS = 1024 };

/* A handler without arguments has several names. The table uses the one with this prefix. */
static struct table find_handlers(struct kernel_view *view, const struct kallsyms *symbols)
{
    struct table handlers = {0};
    struct kernel_symbol symbol;
    for (size_t index = 0; kallsyms_at(symbols, index, &symbol); index++)
        if (string_starts_with(symbol.name, KERNEL_SYSCALL_PREFIX))
            *table_slot(&handlers, &view->arena, &symbol.address, sizeof symbol.address) = (void *)symbol.name;
    return handlers;
}

static void add_call(struct kernel_view *view, unsigned number, uint64_t address, const char *handler)
{
    struct symbolic_address place = kernel_image_symbolize(view->image, address);
    if (!handler && place.symbol)
        handler = place.offset ? arena_format(&view->arena, "%s+0x%" PRIx64, place.symbol, place.offset) : place.symbol;
    if (!view->wants_json) {
        text_format(&view->printer.text, "%6u %-24s %016" PRIx64 " %-10s %s\n", number, syscall_name(number) ?: "-",
                    address, place.module ?: "?", handler ?: "?");
        return;
    }
    json_open_object(&view->json, NULL);
    json_integer(&view->json, "number", number);
    json_string(&view->json, "name", syscall_name(number));
    json_address(&view->json, "address", address);
    json_string(&view->json, "module", place.module);
    json_string(&view->json, "handler", handler);
    json_close_object(&view->json);
}

struct error *kernel_report_syscalls(struct kernel_view *view)
{
    const struct kallsyms *symbols = NULL;
    uint64_t address = 0;
    TRY(kernel_image_symbols(view->image, &symbols));
    TRY(kernel_view_symbol(view, "vmlinux`sys_call_table", &address));

    /* Nothing records the table's length. It reaches to the next symbol, or to the padding before that. */
    uint64_t table[MOST_CALLS];
    size_t count = smaller(kallsyms_extent(symbols, address) / sizeof *table, MOST_CALLS);
    TRY(kernel_view_read(view, address, table, count * sizeof *table));
    while (count && table[count - 1] <= INT64_MAX)
        count--;

    struct table handlers = find_handlers(view, symbols);
    if (view->wants_json)
        json_open_array(&view->json, "syscalls");
    else
        text_format(&view->printer.text, "NUMBER %-24s %-16s %-10s HANDLER\n", "NAME", "ADDRESS", "MODULE");
    for (unsigned number = 0; number < count; number++)
        add_call(view, number, table[number], table_find(&handlers, &table[number], sizeof *table));
    if (view->wants_json)
        json_close_array(&view->json);
    return NULL;
}
