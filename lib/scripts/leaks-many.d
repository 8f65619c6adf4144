/* Each program that each process runs has a heap of its own, which starts empty: what a child inherits is its parent's.
 * The heap's owner is a number that leaves room for that of a stack or of a kind of record. A main thread that is new,
 * or has called exec, starts the next heap of its id.
 *
 * Every array has pid as its first key, so that different users' processes can have memory apart, and three keys, so
 * that they all share one table. */
uint64_t heaps[pid_t, uint64_t, uint64_t];
uint64_t taken[pid_t, uint64_t, uint64_t];
self uint64_t owner, owner_at_exec;
this uint64_t owner;
inline uint64_t owner = this->owner;
inline int is_traced = 1;

/* Threads can count atomically only in a plain global, which all the processes would share. So a number is drawn. */
inline int draw_fails = taken[pid, this->owner, this->stack = rand() % MOST_STACKS + 1]++;
inline uint64_t new_number = draw_fails && draw_fails && draw_fails ? MOST_STACKS + 1 : this->stack;

/* The process engine knows a thread by its id alone, which a child may have from one that has just ended. */
pid$target::_Fork:result
/(int)arg1 == 0/
{
    self->owner = 0;
}

pid$target::execve:result,
pid$target::execveat:result
{
    self->owner = self->owner_at_exec;
    self->owner_at_exec = 0;
}

allocator$target:::,
pid$target::mmap:result,
pid$target::sbrk:result,
pid$target::munmap:entry,
pid$target::mremap:result,
pid$target::execve:entry,
pid$target::execve:result,
pid$target::execveat:entry,
pid$target::execveat:result
{
    this->owner = self->owner;
    if ((this->owner >> 22 & MOST_STACKS) != pid) {
        this->owner = heaps[pid, 0, 0];
        if (tid == pid) {
            heaps[pid, 0, 0] = this->owner + 1;
        } else if (this->owner) {
            this->owner--;
        }
        self->owner = this->owner = this->owner << 44 | (uint64_t)pid << 22;
        printf("%d %s\n", owner + THREAD, execname);
    }
}
