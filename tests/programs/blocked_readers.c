/* Has COUNT threads wait in read() on one pipe, all at once, and then gives each a byte. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static int ends[2];

static void *read_a_byte(void *unused)
{
    char byte;
    if (read(ends[0], &byte, 1) != 1)
        abort();
    return unused;
}

int main(int count, char **words)
{
    static pthread_t threads[4096];
    static char bytes[4096];
    long readers = count == 2 ? strtol(words[1], NULL, 10) : 0;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 32 << 10);
    pthread_attr_setguardsize(&attributes, 0);
    if (readers < 1 || readers > 4096 || pipe(ends) != 0)
        return 2;
    for (long index = 0; index < readers; index++)
        if (pthread_create(&threads[index], &attributes, read_a_byte, NULL) != 0)
            return 1;
    usleep(200 * 1000);
    if (write(ends[1], bytes, readers) != readers)
        return 1;
    for (long index = 0; index < readers; index++)
        pthread_join(threads[index], NULL);
    return 0;
}
