#include "image/kernel/vmcoreinfo.h"

#include "base/text.h"
#include "image/kernel/kallsyms.h"

#include <stdlib.h>
#include <string.h>

static const char *find_value(const char *line, const char *key)
{
    while (line && !(string_starts_with(line, key) && line[strlen(key)] == '=')) {
        line = strchr(line, '\n');
        line = line ? line + 1 : NULL;
    }
    return line ? line + strlen(key) + 1 : NULL;
}

const char *vmcoreinfo_text(const char *vmcoreinfo, const char *key, struct arena *arena)
{
    const char *value = find_value(vmcoreinfo, key);
    char *text = value ? arena_copy(arena, value, strcspn(value, "\n")) : NULL;
    if (text)
        kallsyms_clean_name(text);
    return text;
}

struct error *vmcoreinfo_number(const char *vmcoreinfo, const char *key, uint64_t *out)
{
    const char *value = find_value(vmcoreinfo, key);
    if (!value)
        return error_new("the kernel's VMCOREINFO has no %s; Fathom needs Linux 6.1 or later, with CONFIG_KALLSYMS",
                         key);
    *out = strtoull(value, NULL, string_starts_with(key, "SYMBOL(") ? 16 : 10);
    return NULL;
}
