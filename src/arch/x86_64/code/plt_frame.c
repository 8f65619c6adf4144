/* The stack in the stubs of an x86-64 PLT, each of which pushes one word. */
#include "image/unwind/plt_frame.h"

#include "base/memory.h"
#include "machine/stack_frame.h"

#include <dwarf.h>

enum { STUB_SIZE = 16 };

/* The expression is rsp + 8, and 8 more from some offset in each stub. Gives that offset, or 0 for another expression.
 */
static unsigned stub_push_end(const Dwarf_Op *cfa, size_t count)
{
    static const uint8_t shape[] = {DW_OP_breg7, DW_OP_breg16, DW_OP_lit15, DW_OP_and, 0,
                                    DW_OP_ge,    DW_OP_lit3,   DW_OP_shl,   DW_OP_plus};
    if (count != COUNT_OF(shape))
        return 0;
    for (size_t index = 0; index < COUNT_OF(shape); index++)
        if (shape[index] && cfa[index].atom != shape[index])
            return 0;
    unsigned place = cfa[4].atom - DW_OP_lit0;
    return place < STUB_SIZE ? place : 0;
}

bool plt_frame_at(const Dwarf_Op *cfa, size_t count, uint64_t address, struct plt_frame *out)
{
    unsigned push_end = stub_push_end(cfa, count);
    bool has_pushed = address % STUB_SIZE >= push_end;
    out->offset = ENTRY_SP_TO_CFA + (has_pushed ? (int32_t)sizeof(uint64_t) : 0);
    out->end = address - address % STUB_SIZE + (has_pushed ? STUB_SIZE : push_end);
    return push_end != 0;
}
