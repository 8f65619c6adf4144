/* Folded stacks: a line for each stack, with its frames from the outermost in, and then its weight. */
#include "output/pictures/labels.h"
#include "output/pictures/picture.h"

#include <inttypes.h>
#include <string.h>

void render_folded(const struct picture *picture, struct text *out)
{
    SCOPED(text_free) struct text stack = {0};
    uint32_t depth = 0;
    for (const struct path *path = path_next(&picture->profile->root); path; path = path_next(path)) {
        for (; depth >= path->depth; depth--)
            text_truncate(&stack, strrchr(text_string(&stack), ';') - stack.bytes);
        depth++;
        text_add(&stack, ";");
        label_add_routine(&stack, path->routine, ";");
        if (path->self)
            text_format(out, "%s %" PRIu64 "\n", stack.bytes + 1, path->self);
    }
}
