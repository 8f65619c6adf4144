#include "image/elf/debuginfod.h"

#include "base/text.h"
#include "base/thread.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FIND(library, name) ((__typeof__(&(name)))dlsym(library, #name))

enum { MOST_THREADS = 8, MOST_DOWNLOADS = 256 };

/* The last two are its thread's while that runs. A file that has come is in the client's cache. */
struct download {
    char *build_id; /* NULL if the place is free */
    pthread_t thread;
    bool is_running;
    bool is_found;
    struct error *error;
};

static struct {
    bool is_on;
    struct download downloads[MOST_DOWNLOADS]; /* the oldest is forgotten first */
    size_t next;
} background;

/* The client brings curl and TLS with it, so it is loaded only for those who ask for it. */
static struct error *load_client(void **out)
{
    *out = dlopen("libdebuginfod.so.1", RTLD_NOW);
    return *out ? NULL : error_new("the debuginfod client is missing");
}

struct error *debuginfod_check_client(void)
{
    return load_client(&(void *){0});
}

static bool has_servers(void)
{
    const char *servers = secure_getenv("DEBUGINFOD_URLS");
    return servers && *servers;
}

static struct error *fetch_now(const char *build_id, int *out)
{
    void *library = NULL;
    TRY(error_advise(load_client(&library), "install libdebuginfod1, or unset DEBUGINFOD_URLS"));
    debuginfod_client *client = FIND(library, debuginfod_begin)();
    if (!client)
        return error_new("cannot start the debuginfod client");
    int result = FIND(library, debuginfod_find_debuginfo)(client, (const unsigned char *)build_id, 0, NULL);
    FIND(library, debuginfod_end)(client);
    if (result >= 0)
        *out = result;
    return result >= 0 || result == -ENOENT ? NULL : error_system(-result, "cannot ask debuginfod for its debug file");
}

static void *run_download(void *argument)
{
    struct download *download = argument;
    SCOPED(descriptor_close) int file = -1;
    download->error = fetch_now(download->build_id, &file);
    download->is_found = file >= 0;
    return NULL;
}

static bool has_ended(struct download *download)
{
    if (download->is_running && pthread_tryjoin_np(download->thread, NULL) == 0)
        download->is_running = false;
    return !download->is_running;
}

/* NULL if it has not been asked for, and cannot be yet. */
static struct download *find_or_start(const char *build_id)
{
    size_t running = 0;
    for (struct download *each = background.downloads; each < background.downloads + MOST_DOWNLOADS; each++) {
        if (each->build_id && string_equals(each->build_id, build_id))
            return each;
        running += !has_ended(each);
    }
    if (running >= MOST_THREADS)
        return NULL;
    struct download *download = NULL;
    do
        download = &background.downloads[background.next++ % MOST_DOWNLOADS];
    while (download->is_running);
    free(download->build_id);
    error_free(download->error);
    struct text id = {0};
    text_add(&id, build_id);
    *download = (struct download){text_take(&id)};
    int failure = thread_start(&download->thread, 0, run_download, download);
    download->is_running = !failure;
    if (failure)
        download->error = error_system(failure, "cannot start a thread to ask debuginfod");
    return download;
}

void debuginfod_go_to_background(void)
{
    background.is_on = has_servers();
}

bool debuginfod_is_in_background(void)
{
    return background.is_on;
}

bool debuginfod_has_answered(const char *build_id)
{
    struct download *download = find_or_start(build_id);
    return download && has_ended(download);
}

struct error *debuginfod_fetch(const char *build_id, int *out)
{
    *out = -1;
    if (!background.is_on)
        return has_servers() ? fetch_now(build_id, out) : NULL;
    if (!debuginfod_has_answered(build_id))
        return error_new("debuginfod has not sent its debug file yet");
    const struct download *download = find_or_start(build_id);
    if (download->error)
        return error_new("%s", download->error->message);
    return download->is_found ? fetch_now(build_id, out) : NULL;
}
