
/* The last sample's block is kept until it is seen to be an object. It is looked at soon (which its lowest bit asks for),
 * and then only as it is freed, or as the next sample takes its place. A process has one such from its pools, which the
 * GIL guards, and each thread has one from the C library. */
uint64_t py_pooled[pid_t, int];
self uint64_t py_block, py_hash, py_bytes, py_awaits_block;
this uint64_t py_block, py_object, py_freed;

runtime$target:::python-block-free, ${FREES}, ${REALLOCS}
{
    this->py_freed = arg0;
}

/* An object is a count of references, which may mean "for ever", and then a type, whose flags say how far into the block
 * it must be. A dead object's words stay in its block, so a count of 0 is believed only as that is freed. */
inline int py_is_count[uint64_t count] = count < 1 << 22 || count >> 31 == 1;
inline int py_has_header[uint64_t flags, int bytes] = flags + 1 && (flags >> 10 & 16) + (flags & 0x18 ? 16 : 0) == bytes;
inline int py_is_type[uint64_t type] = type > 1 << 16 && !(type >> 47 | type & 7) && word[word[type + 8] + 168] >> 31 == 1;
inline uint64_t py_object_at[int header] = py_is_count[word[this->py_block + header] << 16 >> 16] &&
    py_is_type[word[this->py_block + header + 8]] &&
    py_has_header[word[word[this->py_block + header + 8] + 168], header] ? this->py_block + header : 0;
inline int py_is_dead = this->py_object && !u32[this->py_object];
inline int py_is_freed = this->py_block == this->py_freed;
/* The debugging allocator has a head of its own, and wipes what it frees. */
inline int py_is_debugged = word[this->py_block + 8] >> 8 == 0xfdfdfdfdfdfdfd || word[this->py_block + 8] == 0xdddddddddddddddd;
