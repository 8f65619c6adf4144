/* The tool counts here what has begun and has yet to end. */
int64_t unfinished;

END
/unfinished > 0/
{
    /* json unfinished: count what */
    printf("\nNot ended, and so not timed: %d %s\n", unfinished, unfinished_things);
}
