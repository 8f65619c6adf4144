BEGIN
{
    n = 5;
    if (n > 3) {
        n = 1;
        if (n > 3) {
            printf("wrong\n");
        } else {
            printf("inner else\n");
        }
    } else if (n == 1) {
        printf("wrong\n");
    } else {
        printf("wrong\n");
    }
    if (n == 0) {
        printf("wrong\n");
    } else if (n == 1) {
        printf("second arm\n");
    }
    exit(0)
}
