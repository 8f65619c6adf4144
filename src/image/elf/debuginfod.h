/* Debug files from the servers that DEBUGINFOD_URLS lists. */
#pragma once

#include "base/error.h"

/* Sets `*out` to a descriptor, or to -1 if no server is listed or none has the file. It waits for the download. What a
 * server sends must still be checked. */
MUST_CHECK struct error *debuginfod_fetch(const char *build_id, int *out);
/* Fails if debuginfod_fetch() would lack its library. Asks no server. */
MUST_CHECK struct error *debuginfod_check_client(void);

/* For a run that must not wait for a server. From now on files are fetched by threads, and debuginfod_fetch() fails for
 * one that has not come yet. */
void debuginfod_go_to_background(void);
/* Whether that was called, and there are servers to ask. */
bool debuginfod_is_in_background(void);
/* In the background: whether debuginfod_fetch() has an answer to give. If not, the file is asked for. */
bool debuginfod_has_answered(const char *build_id);
