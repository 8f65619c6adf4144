#include "output/pictures/formats.h"

picture_format *stack_format_of(const char *path)
{
    static const struct {
        const char *extension;
        picture_format *format;
    } formats[] = {
        {".html", render_html},   {".folded", render_folded}, {".pprof", render_pprof},
        {".pb.gz", render_pprof}, {".dot", render_graphviz},  {".gv", render_graphviz},
    };
    for (size_t index = 0; index < COUNT_OF(formats); index++)
        if (string_ends_with(path, formats[index].extension))
            return formats[index].format;
    return NULL;
}
