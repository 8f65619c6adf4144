#include "managed/process.h"

#include <string.h>

void managed_frames_add(struct arena *arena, struct managed_frames *frames, struct managed_frame frame)
{
    const char *file = frame.file ? basename(frame.file) : "";
    const uint64_t parts[] = {hash_bytes(frame.function, strlen(frame.function)), hash_bytes(file, strlen(file)),
                              (uint64_t)frame.line};
    frame.identity = hash_bytes(parts, sizeof parts);
    VECTOR_PUSH(arena, frames, frame);
}
