/* flags: 7 */
#pragma D option defaultargs

BEGIN
{
    printf("%d %d [%s]\n", $1, $2, $$3);
    exit(0);
}
