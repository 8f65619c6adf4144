/* usage: late_python LIBRARY ARGUMENT...
 * Loads CPython's library, and runs it as its own program would. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **words)
{
    void *library = count > 1 ? dlopen(words[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    int (*run)(int, char **) = library ? (int (*)(int, char **))dlsym(library, "Py_BytesMain") : NULL;
    if (!run) {
        (void)fprintf(stderr, "no CPython: %s\n", dlerror());
        return 1;
    }
    words[1] = words[0];
    return run(count - 1, words + 1);
}
