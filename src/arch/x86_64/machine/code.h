/* The sizes of instructions. */
#pragma once

enum {
    LONGEST_INSTRUCTION = 15,
    SYSTEM_CALL_LENGTH = 2,
};

enum { DIRECT_CALL_LENGTH = 5 };
