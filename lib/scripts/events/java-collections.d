/* A pause is the time of a collector's manager, whose name is at 96. The use of the heap, at 32 in a summary, is told
 * before and after, on either side of those. Managers of whole concurrent cycles stop no thread, and G1's marking has
 * one only from 20. */
self uint64_t java_gc_start, java_pause, java_before, java_after, java_marking;
self string java_manager;

runtime$target:::java-gc-begin
{
    this->java_manager = text_at[word[arg0 + 96]];
}

runtime$target:::java-gc-begin, runtime$target:::java-resume
/self->java_pause/
{
    printf("%s %s %d\n", "collection", "Java", pid);
    printf("%s %s\n", "generation", self->java_manager);
    printf("%s %d\n", "pause", self->java_pause);
    printf("%s\n", "done");
    self->java_pause = 0;
}

runtime$target:::java-gc-begin
/index(this->java_manager, "Cycles") < 0 && this->java_manager != "G1 Concurrent GC"/
{
    self->java_manager = this->java_manager;
    self->java_gc_start = timestamp;
}

runtime$target:::java-gc-end
/self->java_gc_start/
{
    self->java_pause = timestamp - self->java_gc_start;
    self->java_gc_start = 0;
}

runtime$target:::java-heap
{
    if ((int)arg0) {
        self->java_after = word[arg1 + 32] + 1;
    } else {
        self->java_before = word[arg1 + 32] + 1;
        self->java_after = 0;
    }
}

runtime$target:::java-gc-end, runtime$target:::java-heap
/self->java_pause && self->java_before && self->java_after/
{
    printf("%s %s %d\n", "collection", "Java", pid);
    printf("%s %s\n", "generation", self->java_manager);
    printf("%s %d\n", "pause", self->java_pause);
    printf("%s %d\n", "freed-bytes", self->java_before - self->java_after);
    printf("%s\n", "done");
    self->java_pause = self->java_before = self->java_after = 0;
}

runtime$target:::java-resume
{
    self->java_before = self->java_after = 0;
}

runtime$target:::java-marking-pause
{
    self->java_marking = timestamp;
}

runtime$target:::java-marking-pause-done
/self->java_marking/
{
    printf("%s %s %d\n", "collection", "Java", pid);
    printf("%s %s\n", "generation", arg0 ? "cleanup" : "remark");
    printf("%s %d\n", "pause", timestamp - self->java_marking);
    printf("%s\n", "done");
    self->java_marking = 0;
}

