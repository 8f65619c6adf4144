/* fathom serve: keeps scripts running, and hands their aggregations and profiles to whoever scrapes them.
 *
 *     scrapers <-> the server <- updates --- a worker that runs the scripts
 *     text file <-'           <- profiles -- a worker that samples stacks, while profiles are asked for
 *
 * The server traces nothing. It keeps the metrics and speaks HTTP, so no scraper can hold up the reading of buffers,
 * and the values outlast the scripts that made them. It has one thread, so that it can fork the workers. */
#pragma once

#include "tools/serve/plan.h"

/* Until SIGINT, SIGTERM, or the end of the scripts or of their targets. `*status` is the scripts'. */
MUST_CHECK struct error *serve_run(const struct serve_plan *plan, int *status);
