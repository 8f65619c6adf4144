BEGIN
{
    this->time = (timespec_t *)alloca(sizeof(struct timespec));
    this->time->tv_nsec = 7;
    printf("%d %d %d\n", ((struct timeval *)this->time)->tv_usec, (boolean_t)1 == B_TRUE, B_FALSE);
    printf("%d %d %d %d\n", (u_char)-1, (in_port_t)-1, (socklen_t)-1, (offset_t)-1);
    exit(0);
}
