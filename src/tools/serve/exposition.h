/* Prometheus's text format. */
#pragma once

#include "tools/serve/metric_store.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* The two lines that come before the values of a metric. */
void exposition_add_heading(struct text *out, const char *name, enum metric_type type, const char *help);
/* Marks the series as served. */
void exposition_add_metrics(struct text *out, struct metric_store *store);
