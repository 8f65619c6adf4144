/* An analysis in each of its forms. Each appends to `out`. */
#pragma once

#include "tools/analyze/analysis.h"

/* Safe to show on a terminal. */
void analysis_report_text(const struct analysis *analysis, struct text *out);
void analysis_report_json(const struct analysis *analysis, struct text *out);
/* The wait graph, for Graphviz. */
void analysis_report_graph(const struct analysis *analysis, struct text *out);
