BEGIN
{
    if (pid == 0)
        exit(2);
    if (1) {
        if (pid != 0)
            exit(3);
        exit(4);
    }
    printf("the clause goes on\n");
    exit(0);
}
