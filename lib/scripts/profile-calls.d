/* The counts are exact even if records are dropped. */
${ENTRIES}
{
    @calls[id] = count();
}

syscall:::entry
/pid == $target && !is_of_a_probe/
{
    @calls[id] = count();
}
