/* What a probe needs to know of a file that has CPython's interpreter. */
#pragma once

#include "image/elf/elf_image.h"
#include "probe/managed.h"

/* False if the file has none. `*problem` is set if it has one that cannot be read. */
bool python_describe_file(struct elf_image *image, struct rt_interpreter *out, const char **problem);
