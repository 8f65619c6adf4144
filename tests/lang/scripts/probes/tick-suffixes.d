int fired[string];

tick-5000000ns, tick-5000000nsec, tick-5000us, tick-5000usec, tick-5ms, tick-5msec, tick-200hz, tick-200, tick-1s,
tick-1sec
/!fired[probename]/
{
    fired[probename] = 1;
    @ = count();
}

tick-1m, tick-1min, tick-1h, tick-1hour, tick-1d, tick-1day
{
    printf("%s is early\n", probename);
}

tick-1300ms { printa("%@d\n", @); exit(0); }
