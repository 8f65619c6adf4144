#include "tools/truss/selection.h"

#include "base/spelling.h"
#include "base/text.h"
#include "trace/call_forms.h"

#include <fnmatch.h>
#include <string.h>

static const struct {
    const char *name;
    const char *calls; /* a pattern for fnmatch() */
} classes[] = {
    {"%network",
     "@(socket|socketpair|bind|listen|accept*|connect|shutdown|?etsockopt|get@(sock|peer)name|send*|recv*)"},
    {"%process", "@(clone*|fork|vfork|execve*|exit*|wait*|kill|tkill|tgkill|pidfd_*)"},
    {"%signal", "@(rt_*sig*|sigaltstack|signalfd*|kill|tkill|tgkill|pidfd_send_signal|pause|alarm)"},
    {"%memory", "@(mmap|munmap|mremap|*mprotect|brk|*madvise|mlock*|munlock*|msync|mincore|mseal|shmat|shmdt|mbind)"},
};

static bool is_named(const char *word, const char *call)
{
    if (string_equals(word, "%file"))
        return strstr(syscall_signature(call) ?: "", "path");
    for (size_t index = 0; index < COUNT_OF(classes); index++)
        if (string_equals(word, classes[index].name))
            return fnmatch(classes[index].calls, call, FNM_EXTMATCH) == 0;
    return fnmatch(word, call, 0) == 0;
}

/* `open` is openat too, which is shown under its own name. */
static struct error *choose(const char *word, bool is_wanted, struct arena *arena, struct call_selection *selection)
{
    struct spelling spelling = {.written = word};
    bool names_any = false;
    for (unsigned number = 0; number < SYSCALL_NUMBERS; number++) {
        const char *call = syscall_name(number);
        if (call && is_named(word, call)) {
            selection->has[number] = is_wanted;
            names_any = true;
        } else if (call) {
            spelling_consider(&spelling, call);
        }
    }
    const struct call_forms forms = traditional_call_forms(arena);
    VECTOR_EACH(form, &forms) {
        unsigned number = string_equals(form->name, word) ? syscall_number(form->modern) : SYSCALL_NUMBERS;
        if (number < SYSCALL_NUMBERS) {
            selection->has[number] = is_wanted;
            names_any = true;
        }
    }
    if (names_any)
        return NULL;
    if (*word == '%')
        return error_new("--calls: there is no class %s; give %%file, %%network, %%process, %%signal or %%memory",
                         word);
    return error_new("--calls: no system call is named '%s'%s", word,
                     spelling.best ? arena_format(arena, "; did you mean %s?", spelling.best) : "");
}

struct error *call_selection_read(const struct strings *lists, struct call_selection *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    bool starts_with_all = !lists->count || lists->items[0][strspn(lists->items[0], ", ")] == '!';
    for (unsigned number = 0; number < SYSCALL_NUMBERS; number++)
        out->has[number] = starts_with_all && syscall_name(number);
    VECTOR_EACH(list, lists) {
        char *rest = arena_string(&arena, *list);
        for (const char *word; (word = strsep(&rest, ", "));)
            if (*word)
                TRY(choose(word + (*word == '!'), *word != '!', &arena, out));
    }
    return memchr(out->has, true, sizeof out->has) ? NULL : error_new("--calls leaves no system call to show");
}
