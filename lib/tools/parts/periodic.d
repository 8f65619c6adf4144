/* A report is due at the end of each interval, and at the end of the run for what is left. */
int64_t seconds;
inline int is_due = probename == "END" || (interval ? seconds % interval == 0 : 0);

tick-1s
{
    seconds++;
}

tick-1s, END
/is_due/
{
    printf("\n%Y\n", walltimestamp);
}
