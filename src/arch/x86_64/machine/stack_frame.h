/* The layout of a stack frame, counted from its canonical frame address (CFA). */
#pragma once

enum {
    ENTRY_SP_TO_CFA = 8,       /* how far the CFA is above the stack pointer when a function is entered */
    RETURN_ADDRESS_TO_CFA = 8, /* how far it is above the return address, when that is on the stack */
    FRAME_POINTER_TO_CFA = 16, /* how far it is above the frame pointer, in a function that keeps one */
};
