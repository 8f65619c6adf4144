/* The sizes of instructions. */
#pragma once

enum {
    LONGEST_INSTRUCTION = 15,
    SYSTEM_CALL_LENGTH = 2,
    SET_CALL_NUMBER_LENGTH = 5, /* of the instruction that loads the number of a system call */
};
