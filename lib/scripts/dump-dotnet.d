/* A probe cannot name a type of .NET's, so the thread is stopped at the first exception of each, for Fathom to look.
 * It is stopped twice, in case the first time comes just as the watch begins. */
int dotnet_seen[pid_t, uint64_t];
inline uint64_t dotnet_type = word[arg1 ? word[arg0] : arg0]; /* with arg1, arg0 is a reference to the exception */

runtime$target:::dotnet-throw
/is_watched && ${TAKES_THROWN} && arg0 && dotnet_seen[pid, dotnet_type] < 2/
{
    dotnet_seen[pid, dotnet_type]++;
    printf("%d %d %d %d", pid, 0, arg0, arg1);
    __signal_thread(SIGURG);
}

