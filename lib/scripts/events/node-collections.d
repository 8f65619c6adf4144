/* The collector measures the heap as it starts and as it ends. */
self uint64_t node_pause, node_before, node_after;
self int node_collector, node_measuring;

runtime$target:::node-pause
{
    self->node_pause = timestamp;
}

runtime$target:::node-collect
{
    self->node_collector = (int)arg0;
}

runtime$target:::node-measure
{
    self->node_measuring = arg0;
}

runtime$target:::node-size
/self->node_measuring/
{
    if (self->node_measuring == 1)
        self->node_before = arg0;
    else
        self->node_after = arg0;
    self->node_measuring = 0;
}

runtime$target:::node-pause-done
/self->node_pause/
{
    printf("%s %s %d\n", "collection", "Node", pid);
    printf("%s %s\n", "generation", self->node_collector == 1 ? "full" : "young");
    printf("%s %d\n", "pause", timestamp - self->node_pause);
    if (self->node_before && self->node_after)
        printf("%s %d\n", "freed-bytes", self->node_before - self->node_after);
    printf("%s\n", "done");
    self->node_pause = self->node_before = self->node_after = 0;
    self->node_collector = 0;
}

