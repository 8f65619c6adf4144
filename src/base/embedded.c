#include "base/embedded.h"

#define ZLIB_CONST
#include <zlib.h>

enum { WITH_GZIP_HEADER = 16 };

/* The build made the bytes, so only memory can fail. */
void embedded_unpack(const struct packed_file *table, const char *name, struct text *out)
{
    while (!string_equals(table->name, name))
        if (!(++table)->name)
            abort();
    z_stream stream = {.next_in = (const Bytef *)table->bytes, .avail_in = table->length};
    int status = inflateInit2(&stream, MAX_WBITS + WITH_GZIP_HEADER);
    while (status == Z_OK) {
        Bytef piece[16384];
        stream.next_out = piece;
        stream.avail_out = sizeof piece;
        status = inflate(&stream, Z_NO_FLUSH);
        text_append(out, piece, sizeof piece - stream.avail_out);
    }
    inflateEnd(&stream);
    if (status != Z_STREAM_END)
        memory_exhausted();
}
