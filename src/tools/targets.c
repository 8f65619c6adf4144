#include "tools/targets.h"

#include "base/executable.h"
#include "target/process/procfs.h"

#include <ctype.h>
#include <string.h>

void targets_follow_script(struct targets *targets)
{
    targets->follows |= targets->command && executable_is_script(targets->command[0]);
}

/* In a description, $target is only the first of several ids. */
const char *targets_adapt_script(const struct targets *targets, const char *script, struct arena *arena)
{
    SCOPED(text_free) struct text out = {0};
    text_add(&out, targets->follows ? "#pragma D option follow\n" : "");
    for (const char *mark; targets->ids.count > 1 && (mark = strstr(script, "$target:"));) {
        const char *provider = mark;
        while (provider > script && isalpha((unsigned char)provider[-1]))
            provider--;
        const char *rest = mark + strlen("$target");
        size_t length = strcspn(rest, ", \n");
        text_append(&out, script, provider - script);
        VECTOR_EACH(id, &targets->ids)
            text_format(&out, "%s%.*s%d%.*s", id == targets->ids.items ? "" : ", ", (int)(mark - provider), provider,
                        *id, (int)length, rest);
        script = rest + length;
    }
    text_add(&out, script);
    return arena_string(arena, text_string(&out));
}

const char *targets_name_of(pid_t id, const char *otherwise, struct arena *arena)
{
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    SCOPED(text_free) struct text name = {0};
    error_free(procfs_read(directory, "comm", &name));
    return name.length ? arena_copy(arena, name.bytes, name.length - 1) : arena_string(arena, otherwise);
}
