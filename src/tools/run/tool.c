/* The files are our own, and a test runs each, so this takes their form for granted. */
#include "tools/run/tool.h"

#include "base/embedded.h"
#include "base/spelling.h"

#include <inttypes.h>
#include <string.h>

extern const struct packed_file tool_files[];
extern const struct embedded_file tool_parts[];

/* Copies the text before `end`, and steps over both. */
static char *take_until(const char **text, const char *end, struct arena *arena)
{
    const char *start = *text;
    const char *found = strstr(start, end);
    *text = found + strlen(end);
    return arena_copy(arena, start, found - start);
}

static void read_head(struct tool *tool, struct arena *arena)
{
    const char *next = tool->head + strlen("/*\n * ");
    tool->name = take_until(&next, " (", arena);
    tool->topic = take_until(&next, "): ", arena);
    tool->question = take_until(&next, "\n *\n", arena);
    SCOPED(text_free) struct text prose = {0};
    while (!string_starts_with(next, " */")) {
        next += strlen(" *") + (next[2] == ' ');
        text_format(&prose, "%s\n", take_until(&next, "\n", arena));
    }
    tool->description = arena_string(arena, text_string(&prose));
}

static const char *with_parts(const char *rest, struct arena *arena)
{
    static const char mark[] = "#include \"parts/";
    SCOPED(text_free) struct text out = {0};
    while (strstr(rest, mark)) {
        text_add(&out, take_until(&rest, mark, arena));
        text_add(&out, out.length > 1 && out.bytes[out.length - 2] != '\n' ? "\n" : "");
        text_add(&out, embedded_text(tool_parts, take_until(&rest, "\"\n", arena)));
    }
    text_add(&out, rest);
    return arena_string(arena, text_string(&out));
}

static void read_settings(struct tool *tool, struct arena *arena)
{
    for (const char *next = tool->body; (next = strstr(next, "/* --"));) {
        const char *end = memrchr(tool->body, ';', next - tool->body);
        const char *digits = end;
        while (digits[-1] != ' ')
            digits--;
        struct tool_setting setting = {
            .value = strtoull(digits, NULL, 10), .start = digits - tool->body, .end = end - tool->body};
        next += strlen("/* ");
        char *usage = take_until(&next, ": ", arena);
        setting.flag = strsep(&usage, " ");
        setting.takes_number = usage != NULL;
        setting.meaning = take_until(&next, " */", arena);
        VECTOR_PUSH(arena, &tool->settings, setting);
    }
}

/* A format is one string constant, whose only escape is \n. */
static const char *read_format(const char **next, struct arena *arena)
{
    take_until(next, "(\"", arena);
    char *format = take_until(next, "\",", arena);
    for (char *escape; (escape = strstr(format, "\\n"));) {
        *escape = '\n';
        memmove(escape + 1, escape + 2, strlen(escape + 1));
    }
    return format;
}

static void read_records(struct tool *tool, struct arena *arena)
{
    static const char mark[] = "/* json ";
    for (const char *next = tool->body; (next = strstr(next, mark));) {
        next += strlen(mark);
        struct named_record record = {.type = take_until(&next, ": ", arena)};
        char *names = take_until(&next, " */", arena);
        for (char *name; (name = strsep(&names, " \n*"));) {
            if (!*name)
                continue;
            bool is_optional = string_ends_with(name, "?");
            name[strcspn(name, "?")] = '\0';
            VECTOR_PUSH(arena, &record.members, (struct record_member){name, is_optional});
        }
        record.format = read_format(&next, arena);
        VECTOR_PUSH(arena, &tool->records, record);
    }
}

struct tools tools_read(struct arena *arena)
{
    struct tools tools = {0};
    for (const struct packed_file *file = tool_files; file->name; file++) {
        SCOPED(text_free) struct text source = {0};
        embedded_unpack(file, file->name, &source);
        const char *text = text_string(&source);
        const char *rest = strstr(text, " */\n") + strlen(" */\n");
        struct tool tool = {.head = arena_copy(arena, text, rest - text), .body = with_parts(rest, arena)};
        tool.needs_target = strstr(tool.body, "$target:") != NULL;
        read_head(&tool, arena);
        read_settings(&tool, arena);
        read_records(&tool, arena);
        VECTOR_PUSH(arena, &tools, tool);
    }
    return tools;
}

struct tool *tools_named(const struct tools *tools, const char *name)
{
    VECTOR_EACH(tool, tools)
        if (string_equals(tool->name, name))
            return tool;
    return NULL;
}

/* Other collections name their files execsnoop.d, execsnoop.bt and execsnoop-bpfcc. */
struct error *tools_find(const struct tools *tools, const char *name, struct tool **out)
{
    *out = tools_named(tools, name);
    if (*out)
        return NULL;
    struct spelling spelling = {.written = name};
    const char *partial = NULL;
    VECTOR_EACH(tool, tools) {
        spelling_consider(&spelling, tool->name);
        if (!partial && strlen(name) > 2 && (strcasestr(tool->name, name) || strcasestr(name, tool->name)))
            partial = tool->name;
    }
    if (spelling.best || partial)
        return error_new("there is no tool \"%s\"; did you mean %s?", name, spelling.best ?: partial);
    return error_new("there is no tool \"%s\"; --list names them all", name);
}

const char *tool_settled_body(const struct tool *tool, struct arena *arena)
{
    SCOPED(text_free) struct text out = {0};
    size_t copied = 0;
    VECTOR_EACH(setting, &tool->settings) {
        text_append(&out, tool->body + copied, setting->start - copied);
        text_format(&out, "%" PRIu64, setting->value);
        copied = setting->end;
    }
    text_add(&out, tool->body + copied);
    return arena_string(arena, text_string(&out));
}
