/* flags: -w -c "sh -c 'cd /; echo continued'" */
syscall::chdir:return
/pid == $target/
{
    stop();
    system("until grep -q '^State:.T' /proc/%d/status; do sleep 0.01; done; echo stopped; kill -CONT %d", pid, pid);
}
