/* Names, files and lines for addresses in .NET's code. */
#pragma once

#include "managed/dotnet/reader.h"
#include "managed/process.h"

/* The frame at an address within an instruction, with no anchor. Its function is NULL if that cannot be told. `address`
 * is the runtime's record of it, or 0 if that is not known. */
struct managed_frame method_frame_at(struct dotnet *dotnet, uint64_t site, uint64_t address);
/* Its function alone. */
const char *method_name_at(struct dotnet *dotnet, uint64_t site);
