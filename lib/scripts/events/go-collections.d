/* The collector sets its figure for the live heap to what it has marked. So the first of its words that has that value
 * afterwards had, before, the size of the heap. */
typedef struct { uint64_t words[32]; } go_words_t;
self go_words_t go_before;
self uint64_t go_collector, go_marked;
int64_t go_freed[pid_t];

this int go_index;

runtime$target:::go-marked
{
    self->go_collector = arg0;
    self->go_marked = arg1;
    self->go_before = *(go_words_t *)copyin(arg0, sizeof(go_words_t));
}

runtime$target:::go-marked-done
/self->go_collector/
{
    this->go_now = (uint64_t *)copyin(self->go_collector, sizeof(go_words_t));
    this->go_index = ${FIRST_MARKED}-1;
    if (this->go_index >= 0)
        go_freed[pid] = self->go_before.words[this->go_index] - self->go_marked + 1;
    self->go_collector = self->go_marked = 0;
    self->go_before = 0;
}

/* arg0 is the runtime's ring of the pauses of its last 256 cycles. Their count is 4,096 bytes on. */
runtime$target:::go-cycle
{
    printf("%s %s %d\n", "collection", "Go", pid);
    printf("%s %s\n", "generation", "full");
    printf("%s %d\n", "pause", word[arg0 + 8 * ((u32[arg0 + 4096] + 255) % 256)]);
    if (go_freed[pid])
        printf("%s %d\n", "freed-bytes", go_freed[pid] - 1);
    printf("%s\n", "done");
    go_freed[pid] = 0;
}

