/* Draws the stages from the seed, and runs them. See torture.h. */
#include "torture.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ROUNDS = 4, MOST_LANES = 5 };

static const struct kind {
    const char *name;
    activity *round; /* NULL if this build lacks it */
    bool is_filter;  /* a stage has only one: a filter cannot go to all threads while one has its own */
    bool runs_once;
} kinds[] = {
    {"threads", .round = churn_threads},
    {"detached", .round = detach_threads},
    {"rseq", .round = count_per_cpu},
    {"timer", .round = take_timer_signals},
    {"queued", .round = take_queued_signals},
    {"handler-jump", .round = jump_from_handler},
    {"handler-fork", .round = fork_in_handler},
    {"handler-unmap", .round = unmap_in_handler},
    {"altstack", .round = nest_alternate_stacks},
    {"coroutines", .round = run_coroutines},
    {"green-jump", .round = preempt_by_siglongjmp},
#ifdef WITH_SWAPCONTEXT
    {"green-swap", .round = preempt_by_swapcontext},
#else
    {"green-swap", .round = NULL},
#endif
    {"fork", .round = fork_child},
    {"vfork", .round = vfork_child},
    {"spawn", .round = spawn_child},
#ifdef WITHOUT_DLOPEN
    {"dlopen", .round = NULL},
#else
    {"dlopen", .round = load_library},
#endif
    {"unmap", .round = take_memory_away},
    {"filter-one", .round = filter_one_thread, .is_filter = true},
    {"filter-all", .round = filter_all_threads, .is_filter = true, .runs_once = true},
    {"tsc", .round = forbid_time_stamp_counter},
    {"write", .round = write_and_block},
    {"waits", .round = wait_for_timeout},
};

struct lane {
    const struct kind *kind;
    uint64_t seed;
    pthread_t thread;
    uint64_t results[ROUNDS];
};

enum argument { SEED = 1, MILLISECONDS, LIBRARY, WITHOUT, FIRST_STAGE, ARGUMENTS };

char *program_path;
char *library_path;
static char **arguments;
static int64_t stage_end;

int64_t draw_deadline(uint64_t *random, int64_t most)
{
    int64_t deadline = now() + (int64_t)draw_between(random, 0, most);
    return deadline < stage_end ? deadline : stage_end;
}

static bool is_left_out(const char *name)
{
    char list[512], item[32];
    snprintf(list, sizeof list, ",%s,", arguments[WITHOUT]);
    snprintf(item, sizeof item, ",%s,", name);
    return strstr(list, item);
}

static void *run_lane(void *argument)
{
    struct lane *lane = argument;
    for (unsigned turn = 0; turn < ROUNDS || now() < stage_end; turn++) {
        unsigned round = turn % ROUNDS;
        uint64_t random = lane->seed + round;
        uint64_t result = lane->kind->round(draw(&random));
        if (turn < ROUNDS)
            lane->results[round] = result;
        if (result != lane->results[round]) {
            say("%s gave %" PRIu64 " and later %" PRIu64 "\n", lane->kind->name, lane->results[round], result);
            _exit(EXIT_FAILURE);
        }
        if (lane->kind->runs_once)
            break;
        nap(4 * MILLISECOND);
    }
    return NULL;
}

/* Leaving an activity out changes nothing about the others. */
static size_t draw_lanes(uint64_t random, struct lane lanes[MOST_LANES])
{
    bool is_drawn[COUNT(kinds)] = {0}, has_filter = false;
    size_t count = 0;
    for (uint64_t wanted = draw_between(&random, 3, MOST_LANES); wanted;) {
        size_t index = draw(&random) % COUNT(kinds);
        struct lane lane = {.kind = &kinds[index], .seed = draw(&random)};
        if (is_drawn[index] || (has_filter && lane.kind->is_filter))
            continue;
        is_drawn[index] = true;
        has_filter |= lane.kind->is_filter;
        wanted--;
        if (lane.kind->round && !is_left_out(lane.kind->name))
            lanes[count++] = lane;
    }
    return count;
}

static void run_stage(uint64_t random, int64_t duration)
{
    struct lane lanes[MOST_LANES];
    size_t count = draw_lanes(draw(&random), lanes);
    for (size_t i = 0; i < count; i++)
        say("start %s\n", lanes[i].kind->name);

    stage_end = now() + duration;
    for (size_t i = 0; i < count; i++)
        lanes[i].thread = start_thread(run_lane, &lanes[i]);
    uint64_t own = work_until(stage_end, draw(&random));
    for (size_t i = 0; i < count; i++)
        join_thread(lanes[i].thread);

    say("main %" PRIu64 "\n", own);
    for (size_t i = 0; i < count; i++)
        for (int round = 0; round < (lanes[i].kind->runs_once ? 1 : ROUNDS); round++)
            say("%s %" PRIu64 "\n", lanes[i].kind->name, lanes[i].results[round]);
}

static void *exec_stage(void *stage)
{
    char number[24], *words[ARGUMENTS + 1] = {0};
    snprintf(number, sizeof number, "%" PRIuPTR, (uintptr_t)stage);
    memcpy(words, arguments, FIRST_STAGE * sizeof *words);
    words[FIRST_STAGE] = number;
    say("start exec\n");
    REQUIRE(execv(program_path, words) == 0);
    return NULL;
}

static void run_stages(uint64_t random, int64_t duration, uintptr_t first)
{
    uintptr_t stages = draw_between(&random, 1, 3);
    for (uintptr_t stage = 0; stage < stages; stage++) {
        uint64_t seed = draw(&random), way_in = draw(&random) % 4;
        if (stage > first && !is_left_out("exec")) {
            if (way_in == 0)
                exec_stage((void *)stage);
            if (way_in == 1)
                join_thread(start_thread(exec_stage, (void *)stage));
        }
        if (stage >= first)
            run_stage(seed, duration / (int64_t)stages);
    }
}

int main(int count, char **words)
{
    if (count == 3 && strcmp(words[1], "child") == 0)
        return (int)(work("child", strtoull(words[2], NULL, 10)) % 100);
    if (count == 2 && strcmp(words[1], "list") == 0) {
        for (size_t i = 0; i < COUNT(kinds); i++)
            say("%s\n", kinds[i].name);
        say("exec\n");
        return EXIT_SUCCESS;
    }
    if (count != FIRST_STAGE && count != ARGUMENTS) {
        fputs("usage: torture SEED MILLISECONDS LIBRARY LEFT-OUT,...\n       torture list\n", stderr);
        return 2;
    }
    arguments = words;
    program_path = words[0];
    library_path = words[LIBRARY];

    /* SIGCHLD could wake a sleeper in another thread, whose filter would then kill it for restart_syscall. */
    block_signal(SIG_BLOCK, SIGCHLD);
    install_handlers();
    if (count == FIRST_STAGE)
        say("ready\n");
    run_stages(strtoull(words[SEED], NULL, 10), strtol(words[MILLISECONDS], NULL, 10) * MILLISECOND,
               count == ARGUMENTS ? strtoul(words[FIRST_STAGE], NULL, 10) : 0);
    say("done\n");
    return EXIT_SUCCESS;
}
