pid$target:${TO}:return
{
    exit(0);
}
