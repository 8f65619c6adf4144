/* Tries to load the library that it is given, and prints why it could not. */
#include <dlfcn.h>
#include <stdio.h>

__attribute__((noinline)) static void try_plugin(const char *path)
{
    dlopen("libnot-loaded.so", RTLD_NOW | RTLD_NOLOAD);
    dlopen("libm.so.6", RTLD_NOW);
    if (!dlopen(path, RTLD_NOW))
        puts(dlerror());
}

int main(int count, char **words)
{
    if (count > 1)
        try_plugin(words[1]);
    return 0;
}
