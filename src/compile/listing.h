/* BPF as text, for -S. */
#pragma once

#include "base/text.h"
#include "compile/compilation.h"

/* Appends the code of every clause as text. */
void compilation_list(const struct compilation *compilation, struct text *out);
