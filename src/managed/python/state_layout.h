/* Where CPython keeps its exceptions, and the state of its collector and of its imports.
 * tests/managed/test_python_layout.py holds these against CPython's own headers. */
#pragma once

#include "managed/python/layout.h"

/* The same in every version. lib/scripts has some of them too. */
enum {
    PYTHON_EXCEPTION_ARGUMENTS = 24,
    PYTHON_EXCEPTION_TRACEBACK = 40,
    PYTHON_EXCEPTION_CONTEXT = 48,
    PYTHON_EXCEPTION_CAUSE = 56,
    PYTHON_EXCEPTION_HIDES_CONTEXT = 64,
    PYTHON_OS_ERROR_NUMBER = 72, /* and then its text and the file's name */
    PYTHON_TRACEBACK_NEXT = 16,
    PYTHON_TRACEBACK_FRAME = 24,
    PYTHON_TRACEBACK_OFFSET = 32,
    PYTHON_INTEGER_DIGITS = 24,
    PYTHON_COLLECTOR_FIGURES_BEFORE = 72, /* how far before its flag `collecting` they start */
};

/* Those that start with `told` are places in the table of offsets that the runtime has from 3.13. */
struct python_state_layout {
    uint16_t thread_exception; /* in 3.11 its type, which its value and its traceback follow */
    uint16_t thread_handled;
    uint16_t tuple_items, type_name;
    uint16_t sys, gil_holder; /* in an interpreter; but 3.11 has its GIL in the runtime */
    uint16_t told_sys, told_gil_holder;
    uint8_t raise_opcode, import_opcode;
};

/* For a version that python_layout_of() knows. */
static inline const struct python_state_layout *python_state_layout_of(unsigned minor)
{
    static const struct python_state_layout layouts[] = {
        {96, 120, 24, 864, 904, 368, .raise_opcode = 130, 108},
        {96, 104, 24, 872, 352, 1048, .raise_opcode = 130, 108},
        {112, 120, 24, 872, .told_sys = 96, 144, 101, 75},
        {112, 120, 32, 872, .told_sys = 104, 152, 104, 73},
    };
    return &layouts[minor - 11];
}
