/*
 * faults (Memory): Which processes take page faults, and of which kind?
 *
 * Counts faults on pages that are not mapped yet, and on those that are protected, as for copy-on-write. The major ones
 * are those among them that waited for a disk. fathom profile --event page_faults shows the stacks.
 */
#include "parts/common.d"

inline int interval = 0; /* --interval N: report every N seconds, or with 0 only at the end */
#include "parts/periodic.d"

vminfo:::as_fault   /is_watched/ { @unmapped[pid, process_name] = sum(arg0); }
vminfo:::prot_fault /is_watched/ { @protected[pid, process_name] = sum(arg0); }
vminfo:::maj_fault  /is_watched/ { @major[pid, process_name] = sum(arg0); }

tick-1s, END
/is_due/
{
    printf("%7s %-15s %10s %10s %10s\n", "PID", "PROCESS", "UNMAPPED", "PROTECTED", "MAJOR");
    /* json process: pid process unmapped protected major */
    printa("%7d %-15s %@10d %@10d %@10d\n", @unmapped, @protected, @major);
    trunc(@unmapped); trunc(@protected); trunc(@major);
}
