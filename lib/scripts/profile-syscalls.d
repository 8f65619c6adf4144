
syscall:::entry
/pid == $target/
{
    @calls[id] = count();
}
