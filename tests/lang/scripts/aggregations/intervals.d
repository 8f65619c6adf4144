int n, waited;

tick-1ms
/n < 30/
{
    @ = sum(++n);
}

tick-1s
/n == 30/
{
    printa("%@d\n", @);
    clear(@);
    n++;
}

tick-1s
/n == 31 && ++waited == 2/
{
    @ = sum(7);
    exit(0);
}

END { printa("%@d\n", @); }
