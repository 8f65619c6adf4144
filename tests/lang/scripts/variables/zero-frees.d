#pragma D option dynvarsize=4k

int n, total;

tick-1ms
/n < 400/
{
    n++;
    held[n] = 1;
    total += held[n];
    held[n] = 0;
}

tick-1ms
/n == 400/
{
    printf("%d\n", total);
    exit(0);
}
