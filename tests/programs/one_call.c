/* Calls probed() once. */
static volatile int calls;

__attribute__((noinline)) void probed(void)
{
    calls++;
}

int main(void)
{
    probed();
    return calls != 1;
}
