/* flags: -c "sh -c 'echo soundings >/dev/null'" */
syscall::write:entry
/pid == $target/
{
    this->whole = (char *)copyin(arg1, arg2);
    this->part = (char *)alloca(8);
    copyinto(arg1 + 5, 3, this->part);
    printf("%c %s %s\n", this->whole[arg2 - 2], stringof(this->part), copyinstr(arg1, 5));
    printf("%d %d %d\n", progenyof($pid), progenyof(pid), progenyof(0x7fffffff));
}
