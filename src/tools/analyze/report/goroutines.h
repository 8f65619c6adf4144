/* The goroutines of an analysis that has any, in each form of the report. */
#pragma once

#include "output/json/json.h"
#include "tools/analyze/analysis.h"

void report_goroutines_text(const struct analysis *analysis, struct text *out);
/* These two add members to an object that is open: the report, and its crash. */
void report_goroutines_json(const struct analysis *analysis, struct json *json);
void report_go_death_json(const struct managed_death *death, struct json *json);
