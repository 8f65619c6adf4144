BEGIN
{
    this->buffer = (char *)alloca(16);
    bcopy("fathoms", this->buffer, 3);
    this->buffer[3] = 'e';
    printf("%s\n", stringof(this->buffer));
    exit(0);
}
