BEGIN
{
    printf("%a %a\n", &`schedule, (uintptr_t)&vmlinux`schedule + 1);
    func((uintptr_t)&`schedule + 1);
    printf("\n");
    mod((uintptr_t)&`schedule);
    exit(0);
}
