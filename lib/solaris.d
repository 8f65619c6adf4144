/* Names from the Solaris kernel that scripts lean on, and that have a true value on Linux. A script writes `freemem for
 * __symbol_freemem, and curthread->t_pri for that member of __members_task_struct. */

/* The numbers are those of enum rt_figure. The loads are times 65,536. */
inline int64_t __symbol_hp_avenrun[int period] = (unsigned int)period < 3 ? __machine_figure(period) : *(int64_t *)NULL;
inline uint64_t __symbol_freemem = __machine_figure(3);
inline uint64_t __symbol_physmem = __machine_figure(4);
inline int __symbol_ncpus_online = __machine_figure(5);
inline int __symbol_ncpus = __machine_figure(6);
inline int __symbol_hz = __machine_figure(7);
inline pid_t __symbol_mpid = __machine_figure(8);
inline uint64_t __symbol__pagesize = 4096;

/* A container has a PID namespace and a host name of its own. 0xeffffffe is the number of the first UTS namespace. */
inline string zonename =
    curthread->thread_pid != NULL && curthread->thread_pid->level != 0 && curthread->nsproxy != NULL &&
    curthread->nsproxy->uts_ns->ns.inum != 0xeffffffe ? stringof(curthread->nsproxy->uts_ns->name.nodename) : "global";

struct __dispatch_queue {
    int disp_nrunnable; /* the threads that wait for the CPU */
};

struct __processor {
    int cpu_id;
    struct __dispatch_queue *cpu_disp;
};

struct __members_path {
    string v_path;
};

/* Linux's table of descriptors is an array of these too. A vnode is a struct path. */
typedef struct __descriptor {
    struct file *uf_file;
} uf_entry_t;

struct __descriptors {
    int fi_nfiles;
    uf_entry_t *fi_list;
};

struct __members_file {
    struct path *f_vnode;
};

struct __user_area {
    struct __descriptors u_finfo;
    string u_comm;
    string u_psargs;
    struct path *u_cdir;
};

struct __process {
    pid_t p_pid;
    pid_t p_ppid;
    struct __process *p_parent;
    struct __user_area p_user;
};

struct __members_task_struct {
    int t_tid;
    short t_pri; /* as pr_pri, but -1 for an idle thread */
    struct __processor *t_cpu;
    struct __process *t_procp;
};

/* Since Linux 6.12 a thread that sleeps can stay on its queue for a while. */
translator struct __dispatch_queue < struct rq *Q > {
    disp_nrunnable = Q->nr_running - (Q->curr != Q->idle) -
                     (has_member(struct cfs_rq, h_nr_runnable) ? Q->cfs.h_nr_queued - Q->cfs.h_nr_runnable :
                      has_member(struct cfs_rq, h_nr_delayed) ? Q->cfs.h_nr_delayed : 0);
};

translator struct __processor < struct task_struct *T > {
    cpu_id = T->thread_info.cpu;
    cpu_disp = xlate < struct __dispatch_queue * > (T->se.cfs_rq->rq);
};

translator struct __members_path < struct path *P > {
    v_path = d_path(P);
};

translator struct __members_file < struct file *F > {
    f_vnode = (struct path *)&F->f_path;
};

translator struct __descriptors < struct fdtable *D > {
    fi_nfiles = D->max_fds;
    fi_list = (uf_entry_t *)D->fd;
};

translator struct __user_area < struct task_struct *T > {
    u_comm = stringof(T->group_leader->comm);
    u_psargs = d_execargs(T);
    u_cdir = (struct path *)&T->fs->pwd;
    u_finfo = xlate < struct __descriptors > (T->files->fdt);
};

translator struct __process < struct task_struct *T > {
    p_pid = task_pid(T);
    p_ppid = task_pid(T->real_parent);
    p_parent = xlate < struct __process * > (T->real_parent);
    p_user = xlate < struct __user_area > (T);
};

translator struct __members_task_struct < struct task_struct *T > {
    t_tid = task_tid(T);
    t_pri = T->pid == 0 ? -1 : T->prio;
    t_cpu = xlate < struct __processor * > (T);
    t_procp = xlate < struct __process * > (T);
};

/* What a comparison of execname with "sched" or "dtrace" also tests. */
inline int __is_idle = pid == 0 && index(execname, "swapper") == 0;
inline int __is_tracer = pid == $pid;
