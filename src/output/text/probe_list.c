#include "output/text/probe_list.h"

/* The Guide's stability levels and dependency classes, as far as providers here use them. Lower promises less. */
enum stability { PRIVATE, UNSTABLE, EVOLVING, STABLE };
enum dependency { UNKNOWN, INSTRUCTION_SET, COMMON };

struct attributes {
    enum stability stability;
    enum dependency dependency;
};

/* Providers that are not here show the insides of a program or a kernel, which nobody promises to keep. */
static struct attributes attributes_of(const struct probe *probe)
{
    static const struct {
        const char *provider;
        struct attributes attributes;
    } promises[] = {
        {"dtrace", {STABLE, COMMON}},           {"profile", {EVOLVING, COMMON}},
        {"io", {EVOLVING, INSTRUCTION_SET}},    {"proc", {EVOLVING, INSTRUCTION_SET}},
        {"sched", {EVOLVING, INSTRUCTION_SET}}, {"syscall", {UNSTABLE, INSTRUCTION_SET}},
        {"tcp", {EVOLVING, INSTRUCTION_SET}},
    };
    for (size_t index = 0; index < COUNT_OF(promises); index++)
        if (string_equals(probe->name.provider, promises[index].provider))
            return promises[index].attributes;
    return (struct attributes){PRIVATE, UNKNOWN};
}

static void add_attributes(struct printer *printer, const char *title, struct attributes attributes)
{
    static const char *const levels[] = {"Private", "Unstable", "Evolving", "Stable"};
    static const char *const classes[] = {"Unknown", "ISA", "Common"};
    text_format(&printer->text,
                "\n\t%s\n\t\tIdentifier Names: %s\n\t\tData Semantics:   %s\n\t\tDependency Class: %s\n", title,
                levels[attributes.stability], levels[attributes.stability], classes[attributes.dependency]);
}

static void add_details(struct printer *printer, const struct probe *probe)
{
    add_attributes(printer, "Probe Description Attributes", attributes_of(probe));
    add_attributes(printer, "Argument Attributes", attributes_of(probe));
    text_add(&printer->text, probe->argument_count ? "\n\tArgument Types\n" : "\n\tArgument Types\n\t\tNone\n");
    for (size_t index = 0; index < probe->argument_count; index++) {
        const struct probe_argument *argument = &probe->arguments[index];
        text_format(&printer->text, "\t\targs[%zu]: ", index);
        printer_add_name(printer, argument->translated ? argument->translated : argument->type, 0);
        text_add(&printer->text, "\n");
    }
    text_add(&printer->text, "\n");
}

enum { OFFSET_WIDTH = 6 };

static void add_names(struct printer *printer, const struct probe_name *name, const char *note)
{
    const char *const fields[] = {name->provider, name->module, name->function, name->name};
    static const int widths[] = {10, 17, 33, 0};
    for (size_t index = 0; index < COUNT_OF(fields); index++) {
        text_add(&printer->text, " ");
        printer_add_name(printer, fields[index], widths[index]);
    }
    if (note) {
        text_repeat(&printer->text, ' ', OFFSET_WIDTH - smaller(strlen(name->name), OFFSET_WIDTH - 1));
        printer_add_name(printer, note, 0);
    }
    text_add(&printer->text, "\n");
}

void render_listing(struct printer *printer, const struct probes *probes, bool in_detail)
{
    enum { ID_WIDTH = 5 };
    printer_add_name(printer, "ID", ID_WIDTH);
    add_names(printer, &(struct probe_name){"PROVIDER", "MODULE", "FUNCTION", "NAME"}, NULL);
    VECTOR_EACH(probe, probes) {
        printer_add_decimal(printer, (*probe)->id, false, ID_WIDTH);
        add_names(printer, &(*probe)->name, (*probe)->instruction ?: (*probe)->origin);
        if (in_detail)
            add_details(printer, *probe);
    }
}

void render_stability(struct printer *printer, const char *subject, const struct probes *probes)
{
    struct attributes least = {STABLE, COMMON};
    VECTOR_EACH(probe, probes) {
        struct attributes attributes = attributes_of(*probe);
        least.stability = smaller(least.stability, attributes.stability);
        least.dependency = smaller(least.dependency, attributes.dependency);
    }
    text_format(&printer->text, "\nStability attributes for %s:\n", subject);
    add_attributes(printer, "Minimum Probe Description Attributes", least);
    text_add(&printer->text, "\n");
}
