/* flags: -C -DSIDES=6 -DUNWANTED -UUNWANTED */
#define TWICE(x) (2 * (x))

BEGIN
{
#if defined(UNWANTED) || !defined(__SUNW_D)
    printf("wrong\n");
#endif
    printf("%d at line %d\n", TWICE(SIDES), __LINE__);
    exit(0);
}
