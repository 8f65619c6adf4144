/* The thread is stopped as it throws, when the exception has its message. Compiled code may catch one with no call to
 * the runtime, so after one that was not seen to be thrown, the next is taken as it is made. */
self int java_is_hurried;

runtime$target:::java-exception
/is_watched && is_wanted[strjoin("/", this->java_type)]/
{
    self->java_handle = arg0;
    self->java_is_hurried = this->java_was_unthrown;
}

runtime$target:::java-exception-made
/self->java_handle && self->java_is_hurried/
{
    printf("%d %d %d %d", pid, 0, self->java_handle, 1);
    __signal_thread(SIGURG);
    self->java_handle = self->java_object = self->java_is_hurried = 0;
}

runtime$target:::java-throw
/this->java_thrown/
{
    printf("%d %d %d %d", pid, 0, this->java_thrown, 0);
    __signal_thread(SIGURG);
}

/* A thread that ends with an exception pending, at 8, is about to call its handler of last resort. */
runtime$target:::java-thread-exit
/is_watched && takes_unhandled && word[arg0 + 8] + 1 > 1/
{
    printf("%d %d %d %d", pid, 1, arg0 + 8, 1);
    __signal_thread(SIGURG);
}

