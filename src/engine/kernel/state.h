/* What the parts of the kernel engine share. Descriptors own all that it has running in the kernel, so that ends with
 * the tracer, however that ends. For the definitions of plain kprobes, see kprobes.h. */
#pragma once

#include "compile/link.h"
#include "engine/ended_processes.h"
#include "engine/probed_files.h"
#include "probe/targets.h"

struct descriptors {
    VECTOR_OF(int);
};

struct function_probes {
    struct descriptors multi_links; /* which `links` owns */
    struct kprobes *kprobes;        /* or NULL */
    uint64_t missed;                /* when last counted, since the counts go with the probes */
};

/* One uprobe. */
struct uprobe_spot {
    uint64_t offset, semaphore; /* in the file; the second may be 0 */
    uint64_t cookie;
    uint64_t address; /* in the process, if it is for one */
    const struct probed_instruction *instruction;
};

/* Those in one file. */
struct uprobe_spots {
    const char *path, *name;
    VECTOR_OF(struct uprobe_spot);
};

/* A process that has uprobes which are for it alone. */
struct probed_process {
    struct process *process;
    const struct process_set *set; /* if that is of this process alone; otherwise NULL */
    struct {
        VECTOR_OF(struct uprobe_spots);
    } attached;
    struct descriptors links; /* and the files of other runs' trampolines that `attached` names */
    struct descriptors exec_events;
    struct {
        VECTOR_OF(uint64_t);
    } semaphores;          /* the addresses of those that the tracer itself has raised */
    uint64_t random_bytes; /* its AT_RANDOM, which moves at an exec */
    pid_t holder;          /* the thread to which its uprobes are tied: see uprobe_links.c */
    unsigned handovers;    /* to another holder */
    bool owes_notice;      /* of the last */
    bool has_left;         /* by an exec */
    struct arena arena;
};

/* The state of a probed_file. */
struct uprobed_file {
    struct probed_instructions instructions; /* that can have uprobes, and the calls of a loader */
    struct descriptors links;                /* that are for all processes */
    /* Another run has patched these in some process, so only each process for itself can have uprobes there. */
    struct probed_instructions contested;
    struct table served; /* the processes that have those, by id and start */
    struct rt_guarded_file *guard;
    uint64_t attached_at;
    struct stat status; /* as of then */
    bool has_lease, is_withdrawn;
};

struct uprobes {
    int program;
    bool has_multi;
    uint32_t event_type;
};

/* See probe/targets.h. */
struct targets {
    uint32_t row; /* the offset of the rt_targets; or 0 */
    int trees_map, calls_map;
    uint8_t *trees;
    pid_t witness; /* a descendant that ran when last looked at */
    bool tells_apart, holds_loaders, selects_descendants, filters_sites;
};

struct shared_map {
    int map;      /* or -1 */
    uint32_t row; /* the offset of its rt_sharing, or 0 */
    uint64_t mask, process_count;
    struct slot_area area;
    bool has_told; /* that the sharing has ended */
};

struct kernel_engine {
    struct engine engine;
    struct engine_setup setup;
    const struct options *options;
    struct arena arena;

    int memory_map, buffers_map, tables_map, notices_map;
    int call_states_map; /* see probe/kernel/syscall.c; or -1 */
    struct descriptors variable_maps;
    struct ended_search ended_search;
    struct shared_map shared;
    struct descriptors programs;
    struct descriptors links;
    struct samples *samples; /* or NULL */
    struct uprobes uprobes;
    struct {
        VECTOR_OF(struct probed_process *);
    } probed_processes;
    struct function_probes functions;
    struct process_set_list sets; /* in which it has probes */
    struct probed_files files;
    struct targets targets;
    struct late_files *late_files; /* or NULL */
    uint32_t waits;                /* the offset of the table of rt_wait, or 0 */
    uint32_t notes;                /* the offset of the table of rt_note, or 0 */
    struct sources *sources;       /* or NULL */
    uint32_t remapping;            /* the offset of the rt_remapping, or 0 */
    int request_program;           /* for BEGIN and END, or -1 */
    uint64_t pid_namespace;        /* the tracer's inode number; 0 for the first namespace */
};

/* One program to link and load. */
struct program_request {
    const char *entry;
    enum bpf_prog_type type;
    unsigned attach_type;
    uint32_t function_id; /* for fentry and fexit, in the kernel's BTF */
    struct service service;
    uint64_t dispatch, source_detail; /* the constants of those names */
    bool can_sleep;
    bool is_hidden;         /* it runs no clause, and is for every CPU whatever the option says */
    bool speaks_for_others; /* its probe fires in the context of another thread */
};

/* maps.c */
MUST_CHECK struct error *maps_create(struct kernel_engine *engine);
/* One that the tracer maps. Returns 0 or an errno value. */
int maps_create_array(const char *name, uint64_t size, uint64_t count, int *map, uint8_t **mapping);
MUST_CHECK struct error *maps_create_call_states(struct kernel_engine *engine);
void maps_destroy(struct kernel_engine *engine);
/* See engine/ended_processes.h. */
void maps_free_ended(struct kernel_engine *engine);
void maps_count_values(const struct kernel_engine *engine, uint64_t *counts);

/* shared_map.c */
void shared_map_add_tables(struct kernel_engine *engine);
MUST_CHECK struct error *shared_map_create(struct kernel_engine *engine);
void shared_map_review(struct kernel_engine *engine);

/* load.c. The engine owns the program. */
MUST_CHECK struct error *load_program(struct kernel_engine *engine, const struct program_request *request, int *out);
MUST_CHECK struct error *tracepoint_attach(struct kernel_engine *engine, struct program_request request,
                                           const char *tracepoint);
/* Whether the kernel takes a program of this kind at all. Gives its descriptor, or -errno. */
int load_trial(const struct program_request *request);
/* As error_system(), with advice where the cause is a lack of privilege. */
ERROR_MAKER struct error *kernel_refusal(int number, const char *what);

/* syscalls.c. `dispatch` is the offset of the two tables, for entries and then returns, that syscalls_add_tables()
 * made. */
uint32_t syscalls_add_tables(struct kernel_engine *engine);
MUST_CHECK struct error *syscalls_attach(struct kernel_engine *engine, uint32_t dispatch);

/* tracepoints.c */
MUST_CHECK struct error *tracepoints_attach(struct kernel_engine *engine);

/* sources.c. The hidden programs run before a tracepoint's probes, or after them. */
void sources_add_tables(struct kernel_engine *engine);
/* Sets the entry and the detail for a site. */
void sources_describe(const struct kernel_engine *engine, const struct tracepoint_site *site,
                      struct program_request *request);
MUST_CHECK struct error *sources_attach_before(struct kernel_engine *engine);
MUST_CHECK struct error *sources_attach_after(struct kernel_engine *engine);

/* after_switch.c. Runs the requests in order, in each thread that has just been given a CPU. */
MUST_CHECK struct error *after_switch_attach(struct kernel_engine *engine, struct program_request *requests,
                                             size_t count);

/* tracer_probes.c: probes that the tracer fires itself. The second gives 0, EBUSY for want of a scratch area, or an
 * errno.
 */
MUST_CHECK struct error *requests_load(struct kernel_engine *engine, const struct enabled_probes *probes, int *program);
int requests_run(int program, const struct enabled_probe *probe, uint64_t flags);

/* sampling_thread.c */
MUST_CHECK struct error *samples_attach(struct kernel_engine *engine);
MUST_CHECK struct error *samples_start(struct kernel_engine *engine);
/* Call it every few milliseconds. */
void samples_serve(struct kernel_engine *engine);
/* Tells the user what has happened to timers and CPUs. */
void samples_tell(struct kernel_engine *engine);
void samples_detach(struct kernel_engine *engine);

/* load.c. Attaches a program to a perf event, whose descriptor may then be closed. Returns 0 or -errno. */
int link_perf_event(struct kernel_engine *engine, int program, int event, uint64_t cookie);

/* targets.c */
MUST_CHECK struct error *targets_add_tables(struct kernel_engine *engine);
/* Before any program is loaded. */
MUST_CHECK struct error *targets_create(struct kernel_engine *engine);
MUST_CHECK struct error *targets_attach(struct kernel_engine *engine);
/* Call it every few milliseconds. */
void targets_serve(struct kernel_engine *engine);
bool targets_include(const struct kernel_engine *engine, const struct process_set *set, pid_t id);
/* Whether a member of a tree still runs. */
bool targets_have_descendants(struct kernel_engine *engine);
void targets_destroy(struct kernel_engine *engine);

/* uprobes.c */
MUST_CHECK struct error *uprobes_load(struct kernel_engine *engine);
/* Takes those of them that have nothing to probe out of the engine's list, unless they are a single process's. */
MUST_CHECK struct error *uprobes_attach(struct kernel_engine *engine, const struct probed_files *files,
                                        const struct warner *warner);
/* Call the first every few milliseconds, and the second every second or so. */
void uprobes_serve(struct kernel_engine *engine);
void uprobes_review(struct kernel_engine *engine);
/* Hands all the links over to the engine's list. */
void uprobes_give_up_links(struct kernel_engine *engine);
/* Once those are closed. */
void uprobes_forget_files(struct kernel_engine *engine);

/* probed_processes.c. The first adds the process if it is new. */
struct probed_process *probed_processes_find(struct kernel_engine *engine, struct process *process);
void probed_processes_watch(struct kernel_engine *engine);
/* Tells the user when it finds that out. */
bool probed_process_has_left(struct kernel_engine *engine, struct probed_process *probed);
void probed_processes_review(struct kernel_engine *engine);
/* Once the links are closed. */
void probed_processes_forget(struct kernel_engine *engine);

/* code_copies.c */
void code_copies_add_tables(struct kernel_engine *engine);
MUST_CHECK struct error *code_copies_watch(struct kernel_engine *engine);
MUST_CHECK struct error *code_copies_guard(struct kernel_engine *engine, struct probed_file *file);
/* Call it every few milliseconds, and once the links are closed. */
void code_copies_serve(struct kernel_engine *engine);
/* Takes the breakpoints out of any copy that the process has made, and tells the user. */
void code_copies_repair(struct kernel_engine *engine, struct process *process);

/* late_files.c. Each does nothing unless some probes are awaited. */
MUST_CHECK struct error *late_files_create(struct kernel_engine *engine);
MUST_CHECK struct error *late_files_start(struct kernel_engine *engine);
/* Answers the threads that are held. */
void late_files_serve(struct kernel_engine *engine);
/* Call the first every few milliseconds, and the second every second or so. */
void late_files_poll(struct kernel_engine *engine);
void late_files_review(struct kernel_engine *engine);
void late_files_destroy(struct kernel_engine *engine);

/* functions.c */
MUST_CHECK struct error *functions_attach(struct kernel_engine *engine);
uint64_t functions_count_missed(struct kernel_engine *engine);
/* Once the links are closed. */
void functions_forget(struct kernel_engine *engine);

static inline struct enabled_probes probes_of_kind(struct kernel_engine *engine, enum site_kind kind)
{
    return enabled_probes_of_kind(&engine->setup.probes, kind, &engine->arena);
}

static inline struct rt_targets *targets_row(const struct kernel_engine *engine)
{
    return (struct rt_targets *)(engine->engine.memory + engine->targets.row);
}
