/* Writes the C header for a provider definition, for fathom -h. */
#include "providers/definition/definition.h"

#include <ctype.h>

/* The note is in the stapsdt format, version 3: three addresses (the nop, .stapsdt.base, the semaphore) and three
 * strings. The "?" keeps it in the group of its code, so that it goes when a duplicate inline function does. */
static const char preamble[] =
    "/* Static probes. Made by fathom -h from a provider definition: do not edit. */\n"
    "#pragma GCC system_header\n"
    "\n"
    "#ifndef FATHOM_PROBE_V1\n"
    "#define FATHOM_PROBE_V1(provider, name, semaphore, operands) \\\n"
    "    \"7701: nop\\n\" \\\n"
    "    \".pushsection .note.stapsdt, \\\"?\\\", @note\\n\" \\\n"
    "    \".balign 4\\n\" \\\n"
    "    \".long 8, 7703f - 7702f, 3\\n\" \\\n"
    "    \".asciz \\\"stapsdt\\\"\\n\" \\\n"
    "    \"7702: .quad 7701b, _.stapsdt.base, \" semaphore \"\\n\" \\\n"
    "    \".asciz \\\"\" provider \"\\\", \\\"\" name \"\\\", \\\"\" operands \"\\\"\\n\" \\\n"
    "    \"7703: .balign 4\\n\" \\\n"
    "    \".popsection\\n\" \\\n"
    "    \".ifndef _.stapsdt.base\\n\" \\\n"
    "    \".pushsection .stapsdt.base, \\\"aG\\\", @progbits, .stapsdt.base, comdat\\n\" \\\n"
    "    \".weak _.stapsdt.base\\n\" \\\n"
    "    \".hidden _.stapsdt.base\\n\" \\\n"
    "    \"_.stapsdt.base: .byte 0\\n\" \\\n"
    "    \".popsection\\n\" \\\n"
    "    \".endif\\n\"\n"
    "#define FATHOM_SEMAPHORE_V1 __attribute__((weak, used, visibility(\"hidden\"), section(\".probes\")))\n"
    "#endif\n"
    "\n"
    "#ifdef __cplusplus\n"
    "extern \"C\" {\n"
    "#endif\n";

static const char closing[] = "\n#ifdef __cplusplus\n}\n#endif\n";

/* In a macro's name, two underscores become one. */
static void add_capitals(struct text *out, const char *name)
{
    for (; *name; name++) {
        text_repeat(out, (char)toupper((unsigned char)*name), 1);
        name += name[0] == '_' && name[1] == '_';
    }
}

/* Arguments are constants or in registers, where a tracer can find them even in a stripped program. The memory clobber
 * makes sure that what they point at has been stored. */
static void write_firing(const struct defined_probe *probe, const char *macro, struct text *out)
{
    const struct defined_argument *arguments = probe->arguments.items;
    size_t count = probe->arguments.count;
    text_format(out, "#define %s(", macro);
    for (size_t index = 0; index < count; index++)
        text_format(out, "%sarg%zu", index ? ", " : "", index);
    text_format(out, ") \\\n    do { \\\n        __asm__ __volatile__(FATHOM_PROBE_V1(\"%s\", \"%s\", \"%s\", \"",
                probe->provider, probe->name, probe->semaphore);
    for (size_t index = 0; index < count; index++)
        text_format(out, "%s%d@%%%zu", index ? " " : "", arguments[index].size, index);
    text_add(out, "\") \\\n            : :");
    for (size_t index = 0; index < count; index++)
        text_format(out, "%s \"nr\"((%s)(arg%zu))", index ? "," : "", arguments[index].c_type, index);
    text_add(out, " : \"memory\"); \\\n    } while (0)\n");
}

void definition_write_header(const struct defined_probes *probes, struct text *out)
{
    text_add(out, preamble);
    VECTOR_EACH(probe, probes) {
        SCOPED(text_free) struct text name = {0};
        add_capitals(&name, probe->provider);
        text_add(&name, "_");
        add_capitals(&name, probe->name);
        const char *macro = text_string(&name);

        text_format(out, "\n#ifndef %s_ENABLED\n", macro);
        text_format(out, "FATHOM_SEMAPHORE_V1 volatile unsigned short %s = 0;\n", probe->semaphore);
        text_format(out, "#define %s_ENABLED() __builtin_expect(%s != 0, 0)\n", macro, probe->semaphore);
        write_firing(probe, macro, out);
        text_add(out, "#endif\n");
    }
    text_add(out, closing);
}
