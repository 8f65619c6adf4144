/* Debug files from the servers that DEBUGINFOD_URLS lists. */
#pragma once

#include "base/error.h"

/* Sets `*out` to a descriptor, or to -1 if no server is listed or none has the file. It waits for the download. What a
 * server sends must still be checked. */
MUST_CHECK struct error *debuginfod_fetch(const char *build_id, int *out);
/* Fails if debuginfod_fetch() would lack its library. Asks no server. */
MUST_CHECK struct error *debuginfod_check_client(void);
