/* The names of an aggregation's keys, which fathom serve gives to its labels. */
#pragma once

#include "lang/check/checker.h"

/* From the expressions in the aggregation's first assignment, which `left` is the left side of. */
void name_keys_by_expressions(struct checker *checker, const struct syntax *left, struct aggregation *aggregation);
/* Once all scripts are checked. */
void name_keys_by_pragmas(struct checker *checker, const struct parsed_file *file);
