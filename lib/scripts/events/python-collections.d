/* A build with static probes has its own. In others, arg1 says where an interpreter has the collector's
 * figures: for each generation, how many collections and how many objects. */
self uint64_t py_gc_start, py_figures, py_young, py_middle, py_old, py_freed;
self int py_generation;
inline uint64_t py_all_freed = word[self->py_figures + 8] + word[self->py_figures + 32] + word[self->py_figures + 56];

python$target:::gc-start
{
    self->py_generation = (int)arg0;
    self->py_gc_start = timestamp;
}

runtime$target:::python-gc-start
{
    self->py_gc_start = timestamp;
    self->py_figures = word[arg0 + 16] + arg1;
    self->py_young = word[self->py_figures];
    self->py_middle = word[self->py_figures + 24];
    self->py_old = word[self->py_figures + 48];
    self->py_freed = py_all_freed;
}

python$target:::gc-done, runtime$target:::python-gc-done
{
    this->py_freed = self->py_figures ? py_all_freed - self->py_freed : (uint64_t)arg0;
    if (self->py_figures)
        self->py_generation = word[self->py_figures + 48] != self->py_old ? 2 :
            word[self->py_figures + 24] != self->py_middle ? 1 : word[self->py_figures] != self->py_young ? 0 : -1;
}

python$target:::gc-done, runtime$target:::python-gc-done
/self->py_gc_start && self->py_generation >= 0/
{
    printf("%s %s %d\n", "collection", "Python", pid);
    printf("%s %s\n", "generation", strjoin("gen", lltostr(self->py_generation)));
    printf("%s %d\n", "pause", timestamp - self->py_gc_start);
    printf("%s %d\n", "freed-objects", this->py_freed);
    printf("%s\n", "done");
}

python$target:::gc-done, runtime$target:::python-gc-done
{
    self->py_gc_start = self->py_figures = self->py_young = self->py_middle = self->py_old = self->py_freed = 0;
    self->py_generation = 0;
}

