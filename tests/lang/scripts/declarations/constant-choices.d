/* flags: 1 0 */
inline int LOUD = $1;
inline int TIMED = $2;

BEGIN
{
    LOUD ? printf("loud\n") : 1;
    TIMED ? printf("%d\n", self->never_assigned) : 1;
    !LOUD || TIMED ? exit(3) : $1 == 1 ? printf("inner\n") : trace("no");
    LOUD && !TIMED ? @calls["loud"] = count() : 1;
    TIMED ? @times = sum(curthread->no_such_member) : 1;
    LOUD ? self->word = "kept" : 0;

    /* As values. An arm that is sound still counts toward the type. */
    printf("%s %s %d\n", self->word, LOUD ? "text" : 7, TIMED ? unknown : 5);
    printf("%d %d\n", sizeof(LOUD ? 1 : 2L), (LOUD ? -1 : 0U) > 0);
    LOUD ? printa("%s %@d\n", @calls) : printa(@times);
    exit(0);
}
