#include "image/elf/clone_names.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

struct clone_name clone_name_read(const char *name)
{
    static const struct {
        const char *text;
        bool reshapes;
    } additions[] = {{".constprop.", true}, {".isra.", true}, {".specialized.", true},
                     {".lto_priv."},        {".llvm."},       {".__uniq."}};
    struct clone_name clone = {0};
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        if (string_starts_with(dot, ".part.") || string_starts_with(dot, ".cold"))
            return (struct clone_name){.is_part = true};
        for (size_t index = 0; index < COUNT_OF(additions); index++) {
            if (string_starts_with(dot, additions[index].text)) {
                clone.length = clone.length ?: (size_t)(dot - name);
                clone.is_reshaped |= additions[index].reshapes;
            }
        }
    }
    return clone;
}
