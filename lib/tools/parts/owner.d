/* The kernel does much for a process in its own threads and in interrupts, so the tool notes whose each thing is. One
 * with no known owner matters only to a run of the whole machine. */
struct owner {
    int is_known;
    pid_t pid;
    char name[16];
};

this struct owner owner;
inline int owner_is_watched = this->owner.is_known || task_watched(NULL);
inline pid_t owner_pid = this->owner.is_known ? this->owner.pid : -1;
inline string owner_name = this->owner.is_known ? stringof(this->owner.name) : "-";

translator struct owner < struct task_struct *T > {
    is_known = 1;
    pid = task_pid(T);
    name = T->group_leader->comm;
};
