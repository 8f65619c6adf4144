/* Has COUNT threads wait in read() on one pipe, all at once, and then gives each a byte. */
#include "blocking.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int ends[2];

static void *read_a_byte(void *id)
{
    char byte;
    *(atomic_int *)id = gettid();
    if (read(ends[0], &byte, 1) != 1)
        abort();
    return NULL;
}

int main(int count, char **words)
{
    static pthread_t threads[4096];
    static atomic_int ids[4096];
    static char bytes[4096];
    long readers = count == 2 ? strtol(words[1], NULL, 10) : 0;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 32 << 10);
    pthread_attr_setguardsize(&attributes, 0);
    if (readers < 1 || readers > 4096 || pipe(ends) != 0)
        return 2;
    for (long index = 0; index < readers; index++)
        if (pthread_create(&threads[index], &attributes, read_a_byte, &ids[index]) != 0)
            return 1;
    for (long index = 0; index < readers; index++)
        await_blocking(&ids[index], SYS_read);
    if (write(ends[1], bytes, readers) != readers)
        return 1;
    for (long index = 0; index < readers; index++)
        pthread_join(threads[index], NULL);
    return 0;
}
