/* The layouts and the state of probe/dotnet_code.h. This header is compiled both to BPF and natively. */
#pragma once

#include "machine/dotnet_frames.h"

/* As rt_jit.layout. */
struct dotnet_layout {
    uint64_t code_map;
};

enum { DOTNET_MAP_LEVELS = 5, DOTNET_MAP_BITS = 8, DOTNET_MAP_LOWEST_BIT = 17, DOTNET_MOST_FRAGMENTS = 32 };
enum { DOTNET_FRAGMENT_START = 8, DOTNET_FRAGMENT_END = 16, DOTNET_FRAGMENT_SECTION = 24 };
enum { DOTNET_SECTION_MODULE = 32, DOTNET_SECTION_HEAP = 40, DOTNET_HEAP_BASE = 32, DOTNET_HEAP_NIBBLES = 40 };
enum { DOTNET_HEADER_METHOD = 24, DOTNET_HEADER_COUNT = 32, DOTNET_HEADER_FUNCTIONS = 36, DOTNET_LAST_STUB_KIND = 255 };
enum { PE_HEADER_POINTER = 0x3c, PE_DIRECTORIES = 0x88, PE_FUNCTIONS_DIRECTORY = 3 };

/* Each nibble stands for 32 bytes of code, and tells where in them a method starts. */
enum { DOTNET_NIBBLE_BYTES = 32, DOTNET_UNIT_BYTES = 8 * DOTNET_NIBBLE_BYTES, DOTNET_MOST_UNITS = 1024 };

enum dotnet_code_kind { DOTNET_NO_CODE, DOTNET_STUB, DOTNET_JITTED, DOTNET_PRECOMPILED };

/* The words of an rt_jit_frame. A stub's are all 0, and only code that can be unloaded has a method there. */
enum { DOTNET_WORD_SITE, DOTNET_WORD_METHOD };

struct dotnet_search {
    uint64_t site; /* what is sought: an address within an instruction */
    uint64_t has_failed, kind, may_be_unloaded;
    uint64_t base;   /* of the section, from which a function's offsets count */
    uint64_t method; /* the runtime's record of a jitted one */
    uint64_t next, count;
    uint64_t start, size, unwind_info; /* of the function */
    uint64_t is_handler;               /* and not the body, of a jitted method */
    struct dotnet_rule rule;
};
