/* The native methods of the Java programs. */
#include <pthread.h>
#include <sys/stat.h>

/* JNI's table of functions has a fixed order. */
enum { NEW_GLOBAL_REF = 21, GET_OBJECT_CLASS = 31, GET_METHOD_ID = 33, CALL_VOID_METHOD = 61 };
typedef void *(*const *environment_t)(void *environment, ...);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void Java_Gallery_lockMutex(void)
{
    pthread_mutex_lock(&mutex);
}

void Java_Gallery_fault(environment_t *environment, void *class, long address)
{
    (void)environment, (void)class;
    *(volatile int *)address = 1;
}

void Java_Hoard_keep(environment_t *environment, void *class, void *object)
{
    (void)class;
    (*environment)[NEW_GLOBAL_REF](environment, object);
}

void Java_Sampled_mark(void)
{
    umask(0);
}

void Java_Sampled_callBack(environment_t *environment, void *class, void *task)
{
    class = (*environment)[GET_OBJECT_CLASS](environment, task);
    (*environment)[CALL_VOID_METHOD](environment, task,
                                     (*environment)[GET_METHOD_ID](environment, class, "run", "()V"));
    __asm__ volatile(""); /* so that the call is no jump */
}
