/* A core file, through its headers, notes and modules, to an analysis in each of its forms. */
#include "fuzz.h"

#include "target/core/core_file.h"
#include "tools/analyze/analyze.h"
#include "tools/analyze/report/report.h"

#include <string.h>

int LLVMFuzzerInitialize(int *count, char ***words)
{
    (void)count;
    (void)words;
    return unsetenv("DEBUGINFOD_URLS");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    SCOPED(descriptor_close) int descriptor = input_file(bytes, size);
    SCOPED(text_free) struct text text = {0};
    SCOPED(snapshot_release) struct snapshot *snapshot = NULL;
    text_format(&text, "/proc/self/fd/%d", descriptor);
    if (is_refused(core_file_open(text_string(&text), "", &snapshot)))
        return 0;
    SCOPED(analysis_free) struct analysis analysis = {0};
    analysis_run(snapshot, NULL, NULL, &analysis);

    text_truncate(&text, 0);
    analysis_report_text(&analysis, &text);
    MUST_HOLD(!memchr(text.bytes, '\033', text.length));
    text_truncate(&text, 0);
    analysis_report_json(&analysis, &text);
    MUST_HOLD(is_json(text.bytes, text.length));
    analysis_report_graph(&analysis, &text);
    return 0;
}
