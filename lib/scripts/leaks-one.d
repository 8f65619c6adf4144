uint64_t stack_count;
inline uint64_t new_number = stack_count >= MOST_STACKS ? MOST_STACKS + 1 : ++stack_count;
inline uint64_t owner = 0;
inline int is_traced = ppid != $target; /* a child of vfork() runs these probes too */
