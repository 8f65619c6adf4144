/* How each argument of a call is read and shown. */
#pragma once

#include "tools/truss/call.h"

/* NULL if that meaning is shown as a number. */
const struct decoder *decoder_of(const char *meaning);

/* Returns false, having shown nothing, for a last argument that the kernel ignores. */
bool call_show_argument(struct text *out, const struct call *call, size_t index);
/* The bytes of an argument that is a path which the call was given; or NULL. */
const struct part *call_path(const struct call *call, size_t index);
