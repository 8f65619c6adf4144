/* Checks BTF that no running kernel has vouched for. libbpf only checks that the records fit. */
#pragma once

#include "base/error.h"

struct btf;

/* After this, every name is printable, every reference leads to a type, no type contains itself, every member lies
 * within its struct, and a walk over all the parts of any object ends. Of a module, its base is taken as checked. */
MUST_CHECK struct error *btf_check(const struct btf *btf);
