/* flags: 40 2 "two words" counter */
BEGIN
{
    $4 = $1 + $2;
    printf("%s: %d, %s, %s\n", $$0, counter, strjoin($$1, $$2), $$3);
    exit(0);
}
