/* The counts are exact even if records are dropped. */
${ENTRIES}
{
    @calls[id] = count();
}
