BEGIN
{
    this->first = (short *)alloca(4 * sizeof(short));
    this->first[0] = 11;
    *(this->first + 3) = -44;
    this->last = this->first + 3;
    printf("%d %d %d\n", *this->first, *this->last, this->last[-1]);
    printf("%d %d\n", this->last - this->first, (char *)this->last - (char *)this->first);
    printf("%d %d\n", this->last > this->first, this->first == NULL);
    exit(0);
}
