/* Implements arch/code_patterns.h for x86-64. */
#include "arch/code_patterns.h"

#include "arch/x86_64/code/decode.h"
#include "base/memory.h"

#include <emmintrin.h>
#include <string.h>

enum { OPCODE_CALL = 0xe8, OPCODE_MOVE_TO_EAX = 0xb8, PREFIX_LOCK = 0xf0 };

bool code_is_system_call(const uint8_t bytes[SYSTEM_CALL_LENGTH])
{
    return bytes[0] == 0x0f && bytes[1] == 0x05;
}

/* Marks each of 16 places at which the two bytes follow one another. It reads 17 bytes. */
static __m128i find_pairs(const uint8_t *bytes, uint8_t first, uint8_t second)
{
    return _mm_and_si128(_mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)bytes), _mm_set1_epi8((char)first)),
                         _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)(bytes + 1)), _mm_set1_epi8((char)second)));
}

/* syscall, or int $0x80. */
size_t code_find_system_call(const uint8_t *bytes, size_t length)
{
    size_t offset = 0;
    while (offset + sizeof(__m128i) < length &&
           !_mm_movemask_epi8(find_pairs(bytes + offset, 0x0f, 0x05) | find_pairs(bytes + offset, 0xcd, 0x80)))
        offset += sizeof(__m128i);
    for (; offset + 1 < length; offset++)
        if (code_is_system_call(bytes + offset) || (bytes[offset] == 0xcd && bytes[offset + 1] == 0x80))
            return offset;
    return length;
}

/* mov %rdi,%rax, with no return and no other number after it */
bool code_makes_any_call(const uint8_t bytes[ANY_CALL_REACH])
{
    static const uint8_t move[] = {0x48, 0x89, 0xf8};
    static const uint8_t other[] = {0x48, 0x89, 0xf0}; /* from %rsi, as a call that can be cancelled has it */
    for (size_t end = ANY_CALL_REACH; end >= sizeof move; end--) {
        if (!memcmp(bytes + end - sizeof move, move, sizeof move))
            return true;
        if (bytes[end - 1] == X86_RET || bytes[end - 1] == OPCODE_MOVE_TO_EAX ||
            !memcmp(bytes + end - sizeof move, other, sizeof other))
            break;
    }
    return false;
}

bool code_is_signal_trampoline(const uint8_t *bytes, size_t length)
{
    /* mov $SYS_rt_sigreturn,%rax; syscall */
    static const uint8_t sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};
    return length >= sizeof sigreturn && !memcmp(bytes, sigreturn, sizeof sigreturn);
}

bool code_is_padding(const uint8_t *bytes, size_t length)
{
    while (length && (*bytes == X86_INT3 || *bytes == X86_NOP || *bytes == 0))
        bytes++, length--;
    return length == 0;
}

/* Old libraries skip a lock prefix while the process has only one thread. */
bool code_is_optional_prefix(uint8_t byte)
{
    return byte == PREFIX_LOCK;
}

bool kernel_code_has_hook(const uint8_t code[KERNEL_HOOK_REACH])
{
    /* endbr64 may come first, or one of the two things that the kernel turns an unneeded one into. */
    static const uint8_t landings[][4] = {{0xf3, 0x0f, 0x1e, 0xfa}, {0x66, 0x0f, 0x1f, 0x00}, {0x0f, 0x1f, 0x40, 0xd6}};
    size_t start = 0;
    for (size_t index = 0; index < COUNT_OF(landings); index++)
        if (memcmp(code, landings[index], sizeof *landings) == 0)
            start = sizeof *landings;
    return code[start] == OPCODE_CALL || memcmp(code + start, "\x0f\x1f\x44\x00\x00", 5) == 0;
}

const uint8_t rseq_usual_signature[RSEQ_SIGNATURE_SIZE] = {0x53, 0x30, 0x05, 0x53};

/* The signature is the displacement of a ud1 or a nopl. */
bool code_wraps_rseq_signature(const uint8_t *signature, size_t before)
{
    return before >= RSEQ_WRAPPER_REACH &&
           (!memcmp(signature - RSEQ_WRAPPER_REACH, "\x0f\xb9\x3d", RSEQ_WRAPPER_REACH) ||
            !memcmp(signature - RSEQ_WRAPPER_REACH, "\x0f\x1f\x05", RSEQ_WRAPPER_REACH));
}
