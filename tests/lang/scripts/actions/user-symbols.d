/* flags: -c "sh -c 'cd /'" */
pid$target:libc:chdir:entry
{
    this->here = uregs[R_RIP];
    umod(this->here);
    printf("\n");
    ufunc(this->here + 1);
    printf("\n");
    uaddr(this->here + 1);
    printf("\n%A\n", this->here + 2);
    @[usym(this->here)] = count();
    @[usym(this->here + 1)] = count();
    printa("%A %@d\n", @);
}
