/* Processes and threads. Members that no translator fills are in the Guide's types, but an error to use. */

/* pr_state */
inline char SSLEEP = 1;
inline char SRUN = 2;
inline char SZOMB = 3;
inline char SSTOP = 4;
inline char SIDL = 5;
inline char SONPROC = 6;

/* pr_flag */
inline int PR_STOPPED = 0x1;
inline int PR_ASLEEP = 0x10;
inline int PR_IDLE = 0x400;
inline int PR_ISSYS = 0x1000;
inline int PR_PTRACE = 0x4000000;
inline int SSYS = 0x1; /* that of a psinfo_t: the process is a kernel thread */

/* pr_stype. Linux has nothing for the last to stand for. */
inline char SOBJ_NONE = 0;
inline char SOBJ_MUTEX = 1;
inline char SOBJ_RWLOCK = 2;
inline char SOBJ_CV = 3;
inline char SOBJ_SEMA = 4;
inline char SOBJ_USER = 5;
inline char SOBJ_USER_PI = 6;
inline char SOBJ_SHUTTLE = 7;

/* pr_dmodel */
inline char PR_MODEL_ILP32 = 1;
inline char PR_MODEL_LP64 = 2;

typedef struct psinfo {
    int pr_flag;
    int pr_nlwp;
    pid_t pr_pid;
    pid_t pr_ppid;
    pid_t pr_pgid;
    pid_t pr_sid;
    uid_t pr_uid;
    uid_t pr_euid;
    gid_t pr_gid;
    gid_t pr_egid;
    uintptr_t pr_addr; /* of the first thread's struct task_struct */
    size_t pr_size;
    size_t pr_rssize;
    dev_t pr_ttydev; /* or -1 */
    string pr_fname;
    string pr_psargs;
    int pr_wstat;
    int pr_argc;       /* this and pr_envp are known only for the current process, and are 0 for another */
    uintptr_t pr_argv; /* in the process's memory */
    uintptr_t pr_envp;
    char pr_dmodel;
    int pr_taskid; /* Linux has none of these five, so they are 0 */
    int pr_projid;
    int pr_poolid;
    int pr_zoneid;
    int pr_contract;
} psinfo_t;

typedef struct lwpsinfo {
    int pr_flag;
    int pr_lwpid;
    uintptr_t pr_addr; /* of the struct task_struct */
    uintptr_t pr_wchan;
    char pr_stype;
    char pr_state;
    char pr_sname; /* the state's letter, as ps shows it */
    char pr_nice;
    short pr_syscall;
    char pr_oldpri;
    char pr_cpu;
    int pr_pri; /* the kernel's: 0 is the most urgent, and 120 the usual */
    string pr_clname;
    string pr_name;
    int pr_onpro;
    int pr_bindpro; /* or -1 */
    int pr_bindpset;
} lwpsinfo_t;

/* An id has a number in each PID namespace from the first down. The tracer's is the one that gives T the same number
 * as task_tid() does. */
inline int __number_at[struct pid *P, int level] =
    P != NULL && level <= P->level ? ((struct upid *)P->numbers + level)->nr : 0;
inline int __tracer_level[struct task_struct *T] =
    T->pid == task_tid(T) ? 0 :
    __number_at[T->thread_pid, 1] == task_tid(T) ? 1 :
    __number_at[T->thread_pid, 2] == task_tid(T) ? 2 : 3;

/* A stack starts with argc, then argv and then envp. */
inline int __word_size[struct task_struct *T] = T->mm != NULL && T->mm->start_stack >> 32 == 0 ? 4 : 8;
inline int __memory_is_current[struct task_struct *T] = T->mm != NULL && T->mm == curthread->mm;
inline int __argument_count[struct task_struct *T] = *(int *)copyin(T->mm->start_stack, sizeof (int));

translator psinfo_t < struct task_struct *T > {
    pr_flag = T->flags & 0x200000 || T->pid == 0 ? SSYS : 0; /* PF_KTHREAD */
    pr_nlwp = T->signal->nr_threads;
    pr_pid = task_pid(T);
    pr_ppid = task_pid(T->real_parent);
    pr_pgid = __number_at[T->signal->pids[2], __tracer_level[T]]; /* PIDTYPE_PGID */
    pr_sid = __number_at[T->signal->pids[3], __tracer_level[T]];  /* PIDTYPE_SID */
    pr_uid = T->real_cred->uid.val;
    pr_euid = T->real_cred->euid.val;
    pr_gid = T->real_cred->gid.val;
    pr_egid = T->real_cred->egid.val;
    pr_addr = T != NULL ? (uintptr_t)T->group_leader : 0;
    pr_ttydev = T->signal->tty == NULL ? -1
        : (T->signal->tty->driver->major << 20) + T->signal->tty->driver->minor_start + T->signal->tty->index;
    pr_fname = stringof(T->group_leader->comm);
    pr_psargs = d_execargs(T);
    pr_wstat = T->signal->group_exit_code;
    pr_argc = __memory_is_current[T] ? __argument_count[T] : 0;
    pr_argv = T->mm != NULL ? T->mm->start_stack + __word_size[T] : 0;
    pr_envp = __memory_is_current[T] ? T->mm->start_stack + (__argument_count[T] + 2) * __word_size[T] : 0;
    pr_dmodel = __word_size[T] == 4 ? PR_MODEL_ILP32 : PR_MODEL_LP64;
    pr_taskid = 0;
    pr_projid = 0;
    pr_poolid = 0;
    pr_zoneid = 0;
    pr_contract = 0;
};

/* The bits of __state: 1 and 2 are the two kinds of sleep, 4 and 8 stopped and traced, 0x400 idle, 0x800 new. */
inline char __thread_state[struct task_struct *T] =
    T->exit_state != 0 ? SZOMB :
    T->__state & 0xc ? SSTOP :
    T->__state & 0x3 ? SSLEEP :
    T->__state & 0x800 ? SIDL :
    T == curthread || T->on_cpu ? SONPROC : SRUN;

/* Of futex(), 6, 11 and 13 are the operations that wait for a lock with priority inheritance. Of contention_begin's
 * flags, 2 and 4 are a reader and a writer, 8 is a real-time mutex and 32 a plain one. Any other sleep is on a wait
 * queue, which is Linux's condition variable. */
inline char __sleep_type[int lock, int futex] =
    futex >= 0 && ((futex & 0x7f) == 6 || (futex & 0x7f) == 11 || (futex & 0x7f) == 13) ? SOBJ_USER_PI :
    lock >= 0 ? (lock & 6 ? SOBJ_RWLOCK : lock & 40 ? SOBJ_MUTEX : SOBJ_SEMA) :
    futex >= 0 ? SOBJ_USER : SOBJ_CV;

translator lwpsinfo_t < struct task_struct *T > {
    pr_flag = (T->__state & 0xc ? PR_STOPPED : 0) | (T->__state & 0x1 ? PR_ASLEEP : 0) |
              (T->flags & 0x200000 ? PR_ISSYS : 0) | (T->pid == 0 ? PR_IDLE : 0) | (T->ptrace != 0 ? PR_PTRACE : 0);
    pr_stype = __thread_state[T] == SSLEEP ? __sleep_type[__awaited_lock(T), __futex_operation(T)] : SOBJ_NONE;
    pr_lwpid = task_tid(T);
    pr_addr = (uintptr_t)T;
    pr_state = __thread_state[T];
    pr_sname = T->exit_state != 0 ? 'Z' : T->__state & 0x4 ? 'T' : T->__state & 0x8 ? 't' : T->__state & 0x400 ? 'I' :
               T->__state & 0x2 ? 'D' : T->__state & 0x1 ? 'S' : 'R';
    pr_pri = T->prio;
    pr_clname = T->policy == 0 ? "TS" : T->policy == 1 ? "FF" : T->policy == 2 ? "RR" : T->policy == 3 ? "B" :
                T->policy == 5 ? "IDL" : T->policy == 6 ? "DLN" : "?";
    pr_name = stringof(T->comm);
    pr_onpro = T->thread_info.cpu;
    pr_bindpro = T->nr_cpus_allowed == 1 ? (int)T->thread_info.cpu : -1;
    pr_bindpset = -1;
};

/* The thread of sched:::change-pri, which may have its new priority already. The old one is the probe's arg3. */
struct __thread_before {
    char unused;
};

translator lwpsinfo_t < struct __thread_before *T > {
    pr_pri = arg3;
    pr_flag = xlate < lwpsinfo_t > ((struct task_struct *)T).pr_flag;
    pr_stype = xlate < lwpsinfo_t > ((struct task_struct *)T).pr_stype;
    pr_lwpid = xlate < lwpsinfo_t > ((struct task_struct *)T).pr_lwpid;
    pr_addr = xlate < lwpsinfo_t > ((struct task_struct *)T).pr_addr;
    pr_state = xlate < lwpsinfo_t > ((struct task_struct *)T).pr_state;
    pr_sname = xlate < lwpsinfo_t > ((struct task_struct *)T).pr_sname;
    pr_clname = xlate < lwpsinfo_t > ((struct task_struct *)T).pr_clname;
    pr_name = xlate < lwpsinfo_t > ((struct task_struct *)T).pr_name;
    pr_onpro = xlate < lwpsinfo_t > ((struct task_struct *)T).pr_onpro;
    pr_bindpro = xlate < lwpsinfo_t > ((struct task_struct *)T).pr_bindpro;
    pr_bindpset = xlate < lwpsinfo_t > ((struct task_struct *)T).pr_bindpset;
};

inline psinfo_t *curpsinfo = xlate < psinfo_t * > (curthread);
inline lwpsinfo_t *curlwpsinfo = xlate < lwpsinfo_t * > (curthread);
