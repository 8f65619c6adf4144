#include "output/pictures/labels.h"

#include "output/escape.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void label_add_name(struct text *out, const char *untrusted, const char *reserved)
{
    while (*untrusted) {
        size_t length = smaller(strcspn(untrusted, "\n\t"), strcspn(untrusted, reserved));
        escape_for_terminal(out, untrusted, length);
        untrusted += length;
        if (*untrusted)
            text_format(out, "\\%03o", (unsigned char)*untrusted++);
    }
}

void label_add_routine(struct text *out, const struct routine *routine, const char *reserved)
{
    label_add_name(out, routine->module, reserved);
    text_add(out, routine->module[0] ? "`" : "");
    label_add_name(out, routine->name, reserved);
}

struct amount label_stack(const struct logged_stack *stack)
{
    struct amount label;
    snprintf(label.text, sizeof label.text, stack->coroutine ? "thread %d, coroutine %" PRIu32 : "thread %d",
             stack->thread, stack->coroutine);
    return label;
}

const char *label_stack_in_full(const struct logged_stack *stack, struct arena *arena)
{
    return arena_format(arena, "%s%s%s", stack->process ? stack->process->name : "", stack->process ? ", " : "",
                        label_stack(stack).text);
}

struct amount label_duration(uint64_t nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s "};
    double number = (double)nanoseconds;
    size_t unit = 0;
    for (; number >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        number /= 1000;
    struct amount amount;
    snprintf(amount.text, sizeof amount.text, "%.*f %s", unit ? (number < 99.95) + (number < 9.995) : 0, number,
             units[unit]);
    return amount;
}

struct amount label_weight(const struct profile *profile, uint64_t weight)
{
    if (!profile->unit)
        return label_duration(weight);
    struct amount amount;
    snprintf(amount.text, sizeof amount.text, "%" PRIu64, weight);
    return amount;
}

double label_percent(const struct profile *profile, uint64_t weight)
{
    return 100 * (double)weight / (double)larger(profile->root.total, 1);
}

const char *label_colour(bool has_colour, enum colour colour)
{
    static const char *const codes[] = {
        [COLOUR_NONE] = "\033[0m",    [COLOUR_DIM] = "\033[2m",   [COLOUR_BOLD] = "\033[1m",
        [COLOUR_KERNEL] = "\033[36m", [COLOUR_WARM] = "\033[33m", [COLOUR_HOT] = "\033[31m",
    };
    return has_colour ? codes[colour] : "";
}
