/* As for .NET, the thread is stopped at the first two objects of each shape that it throws. An object starts with its
 * map, which has its kind at 12, and pointers to both have their lowest bit set. */
int node_seen[pid_t, uint64_t];
inline uint64_t node_map = arg0 & 1 ? word[arg0 - 1] : 0;

runtime$target:::node-throw
/is_watched && ${TAKES_THROWN} && node_map && u16[node_map + 11] + 1 > 1024 && node_seen[pid, node_map] < 2/
{
    node_seen[pid, node_map]++;
    printf("%d %d %d %d", pid, 0, arg0, 0);
    __signal_thread(SIGURG);
}
