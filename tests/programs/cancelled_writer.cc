// A thread blocks in a large write, and is cancelled when the input ends.
#include <cstdio>
#include <pthread.h>
#include <unistd.h>

namespace
{

struct Witness {
    ~Witness()
    {
        std::puts("destroyed");
    }
};

char bytes[1 << 20];
int ends[2];

void *write_much(void *)
{
    Witness witness;
    std::printf("wrote %zd\n", write(ends[1], bytes, sizeof bytes));
    return nullptr;
}

} // namespace

int main()
{
    pthread_t writer;
    if (pipe(ends) < 0 || pthread_create(&writer, nullptr, write_much, nullptr) != 0)
        return 2;
    std::puts("ready");
    std::fflush(stdout);
    std::getchar();
    void *result = nullptr;
    pthread_cancel(writer);
    pthread_join(writer, &result);
    std::puts(result == PTHREAD_CANCELED ? "cancelled" : "returned");
}
