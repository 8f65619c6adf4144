BEGIN
{
    this->bytes = (uint8_t *)alloca(16);
    this->bytes[0] = 0x20;
    this->bytes[1] = 0x01;
    this->bytes[2] = 0x0d;
    this->bytes[3] = 0xb8;
    this->bytes[15] = 0x2a;
    printf("%s %s\n", inet_ntoa((ipaddr_t *)this->bytes), inet_ntop(AF_INET, this->bytes));
    printf("%s %s\n", inet_ntoa6((struct in6_addr *)this->bytes), inet_ntop(AF_INET6, this->bytes));
    printf("%s\n", link_ntop(ARPHRD_ETHER, this->bytes));
    exit(0);
}
