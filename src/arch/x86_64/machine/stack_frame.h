/* The layout of a stack frame, counted from its canonical frame address (CFA). */
#pragma once

enum { WORD_BYTES = 8 }; /* of a pointer, and of a slot in the stack */

enum {
    ENTRY_SP_TO_CFA = 8,       /* how far the CFA is above the stack pointer when a function is entered */
    RETURN_ADDRESS_TO_CFA = 8, /* how far it is above the return address, when that is on the stack */
    FRAME_POINTER_TO_CFA = 16, /* how far it is above the frame pointer, in a function that keeps one */
};

/* What compilers put in a CIE: the factor of code offsets, and that of data offsets as a byte of signed LEB128. */
enum { CIE_CODE_FACTOR = 1, CIE_DATA_FACTOR = 0x78 };
