/* The text of a script, as the command line gave it. */
#pragma once

#include "base/arena.h"

/* The field in which the last part of a shortened probe description lies. */
enum description_field { FIELD_OF_PROVIDER, FIELD_OF_MODULE, FIELD_OF_FUNCTION, FIELD_OF_NAME, FIELD_OF_ID };

struct script {
    const char *path; /* of the file that it came from, or NULL for the command line */
    const char *text; /* as it was read, or as cpp left it, with line markers */
    size_t length;
    enum description_field last_field; /* -P, -m, -f, -n or -i */
};

struct scripts {
    VECTOR_OF(struct script);
};
