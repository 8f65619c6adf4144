/* A runtime's structures may be changing or half made, so these read without a fault. What cannot be read is -1. */
inline uint64_t word[uint64_t at] = __try_integer(at, 8);
inline uint64_t u32[uint64_t at] = __try_integer(at, 4);
inline uint64_t u16[uint64_t at] = __try_integer(at, 2);
inline uint64_t u8[uint64_t at] = __try_integer(at, 1);

