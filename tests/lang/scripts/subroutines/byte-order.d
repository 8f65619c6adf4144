BEGIN
{
    n = 0x1122334455667788;
    printf("%x %x %x\n", htons(n), htonl(n), htonll(n));
    printf("%x %x %x\n", ntohs(0x50), ntohl(0x50), ntohll(htonll(n)));
    exit(0);
}
