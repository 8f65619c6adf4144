
syscall:::entry
/${IS_TARGET}/
{
    @calls[id] = count();
}
