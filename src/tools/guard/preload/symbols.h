/* The symbol tables of loaded libraries, read in place. Unlike dlopen() and dlsym(), this takes little stack, opens no
 * file, and leaves the text of dlerror() alone. */
#pragma once

/* A function of the first library whose path holds `path`, or NULL. */
void *symbols_find(const char *path, const char *name);

/* dlsym() on a handle and RTLD_DEEPBIND both pass over a preloaded library, and would give a block of the pool to
 * libc's free(), or install a filter unseen. This makes libc's own table lead to the library's functions. */
void symbols_redirect_libc(void);
