#include "providers/process/omissions.h"

#include "target/space.h"

enum { EXAMPLES_SHOWN = 4 };

void omissions_add(struct omissions *omissions, struct provider_context *context, const struct module *module,
                   const char *name, const char *reason)
{
    SCOPED(text_free) struct text example = {0};
    text_format(&example, "%s%s%s (%s)", module->name, name ? "`" : "", name ? name : "", reason);
    if (table_get(context->shared, text_string(&example)))
        return;
    table_put(context->shared, context->arena, text_string(&example), module);
    if (omissions->count++ < EXAMPLES_SHOWN || context->warner->wants_all)
        text_format(&omissions->examples, "%s%s", omissions->count > 1 ? ", " : "", text_string(&example));
}

void omissions_add_unasked(struct omissions *omissions, struct provider_context *context, const struct module *module,
                           const char *name, const char *reason)
{
    if (context->warner->wants_all)
        omissions_add(omissions, context, module, name, reason);
    else
        omissions->has_unlisted = true;
}

void omissions_report_as(struct omissions *omissions, struct provider_context *context, const char *provider,
                         const char *what)
{
    if (omissions->count > EXAMPLES_SHOWN && !context->warner->wants_all)
        text_format(&omissions->examples, " and %zu more", omissions->count - EXAMPLES_SHOWN);
    if (omissions->count)
        warn_user(context->warner, "%s: %s %s", provider, what, text_string(&omissions->examples));
    if (omissions->has_unlisted)
        warn_of_omissions(context->warner);
    text_free(&omissions->examples);
    *omissions = (struct omissions){0};
}

void omissions_report(struct omissions *omissions, struct provider_context *context, const char *provider)
{
    omissions_report_as(omissions, context, provider, "left out");
}
