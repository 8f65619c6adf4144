#include "managed/python/layout.h"

#include "base/memory.h"

#define SINCE_3_12                                                                                                     \
    .frame_previous = 8, .frame_globals = 24, .code_stack_size = 64, .code_first_line = 68, .code_local_count = 72,    \
    .ascii_data = 40, .compact_data = 56, .type_shared_keys = 880
#define SINCE_3_13 SINCE_3_12, .thread_frame = 72, .thread_ident = 152, .thread_native_id = 160, .values_items = 8

static const struct python_layout layouts[] = {
    {.minor = 11,
     .interpreters = 40,
     .interpreter_threads = 16,
     .activation_frame = 8,
     .activation_previous = 16,
     .thread_activation = 56,
     .thread_ident = 152,
     .thread_native_id = 160,
     .thread_end_lock = 192,
     .frame_code = 32,
     .frame_previous = 48,
     .frame_globals = 8,
     .frame_is_entry = 68,
     .frame_owner = 69,
     .frame_slots = 72,
     .code_stack_size = 68,
     .code_first_line = 72,
     .code_local_count = 76,
     .code_first_traced = 168,
     .code_instructions = 184,
     .ascii_data = 48,
     .compact_data = 72,
     .type_shared_keys = 872},
    {SINCE_3_12, .minor = 12, .interpreters = 40, .interpreter_threads = 72, .activation_previous = 8,
     .thread_activation = 56, .thread_ident = 136, .thread_native_id = 144, .thread_end_lock = 176, .frame_owner = 70,
     .frame_slots = 72, .code_first_traced = 176, .code_instructions = 192},
    {SINCE_3_13, .minor = 13, .frame_owner = 70, .frame_slots = 72, .code_first_traced = 184, .code_instructions = 200},
    {SINCE_3_13, .minor = 14, .frame_owner = 74, .frame_slots = 80, .code_first_traced = 192, .code_instructions = 208},
};

const struct python_layout *python_layout_of(unsigned major, unsigned minor)
{
    for (size_t index = 0; major == 3 && index < COUNT_OF(layouts); index++)
        if (layouts[index].minor == minor)
            return &layouts[index];
    return NULL;
}

const struct python_heap_layout *python_heap_layout_of(const struct python_layout *layout)
{
    static const struct python_heap_layout of_heaps[] = {{648, 200, 24, 80, 0, 24, 40},
                                                         {112, 200, 24, 72, 16, 40, 48},
                                                         {80, 576, 32, 72, 16, 40, 48},
                                                         {88, 656, 32, 72, 16, 40, 48}};
    _Static_assert(COUNT_OF(of_heaps) == COUNT_OF(layouts), "each version has both");
    return &of_heaps[layout - layouts];
}
