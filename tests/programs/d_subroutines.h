/* D's string subroutines in plain C, on the C library where it has them. Results are never freed. */
#pragma once

#include <arpa/inet.h>
#include <ctype.h>
#include <libgen.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline char *cut(const char *text)
{
    return strndup(text, STRSIZE);
}

/* D's NULL string equals "". */
static inline const char *or_dash(const char *text)
{
    return text && *text ? text : "-";
}

static inline char *d_strjoin(const char *first, const char *second)
{
    char *joined = NULL;
    return asprintf(&joined, "%s%s", first, second) < 0 ? NULL : cut(joined);
}

static inline char *d_substr(const char *text, int start, int count)
{
    int length = (int)strlen(text);
    int first = start < 0 ? length + start : start;
    char *part = calloc(length + 1, 1);
    for (int index = 0, used = 0; index < length; index++)
        if (index >= first && index < (count < 0 ? length + count : first + count))
            part[used++] = text[index];
    return part;
}

static inline int d_index(const char *text, const char *wanted, int start)
{
    for (int index = start < 0 ? 0 : start; index <= (int)strlen(text); index++)
        if (strncmp(text + index, wanted, strlen(wanted)) == 0)
            return index;
    return -1;
}

static inline int d_rindex(const char *text, const char *wanted, int start)
{
    for (int index = (int)strlen(text); index >= 0; index--)
        if (index <= start && strncmp(text + index, wanted, strlen(wanted)) == 0)
            return index;
    return -1;
}

static inline char *recase(const char *text, int (*change)(int))
{
    char *copy = cut(text);
    for (char *next = copy; *next; next++)
        *next = (char)change((unsigned char)*next);
    return copy;
}

static inline char *d_lltostr(long long value)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%lld", value);
    return cut(digits);
}

/* glibc keeps two slashes at the start of a path, as POSIX lets it. */
static inline char *d_dirname(const char *path)
{
    char *directory = dirname(cut(path));
    return strcmp(directory, "//") == 0 ? directory + 1 : directory;
}

#define d_basename(path) basename(cut(path))
#define d_toupper(text) recase(text, toupper)
#define d_tolower(text) recase(text, tolower)
#define d_strtok(text, delimiters) strtok(cut(text), delimiters)
#define d_strlen strlen
#define d_strchr strchr
#define d_strrchr strrchr
#define d_strstr strstr
