/* cmocka, with the headers that it needs before it. */
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* For a test of machine code, in __asm__. */
#define FUNCTION(name, code)                                                                                           \
    ".type " name ", @function\n" name ": .cfi_startproc\n" code "\n.cfi_endproc\n.size " name ", . - " name "\n"

static inline void assert_succeeds(struct error *error)
{
    if (error)
        fail_msg("%s", error->message);
}

/* Frees the error. */
static inline void assert_fails_with(struct error *error, const char *words)
{
    if (!error || !strstr(error->message, words))
        fail_msg("expected an error with \"%s\", got: %s", words, error ? error->message : "success");
    error_free(error);
}
