BEGIN
{
    printf("%d %d %d %d\n", pid == $pid, ppid == $ppid, uid == $uid, gid == $gid);
    printf("%d %d %d\n", tid > 0, curpsinfo->pr_pid == pid, curlwpsinfo->pr_lwpid == tid);
    printf("%d %d %d %d\n", $euid == $uid, $egid == $gid, $pgid > 0, $sid > 0);
    printf("%s %s %s\n", execname, basename(cwd), root);
    printf("%d %d\n", cpu == curcpu->cpu_id, epid > 0);
    exit(0);
}
