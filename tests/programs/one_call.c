/* Calls probed() once. */
__attribute__((noipa)) int probed(int number)
{
    return 3 * number + 100000;
}

int main(void)
{
    return probed(1) != 100003;
}
