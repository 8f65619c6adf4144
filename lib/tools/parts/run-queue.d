uint64_t queued_at[uintptr_t];

/* A thread that moves to another CPU's queue goes on with the same wait. */
sched:::enqueue
/task_watched((struct task_struct *)args[0]->pr_addr) && !(args[0]->pr_flag & PR_IDLE) && !queued_at[args[0]->pr_addr]/
{
    queued_at[args[0]->pr_addr] = timestamp;
    unfinished++;
}

/* For the clauses that follow, this->waited_us is negative unless a wait has ended. */
sched:::on-cpu
{
    this->since = queued_at[(uintptr_t)curthread];
    this->waited_us = this->since ? (int64_t)(timestamp - this->since) / 1000 : -1;
    if (this->since) {
        queued_at[(uintptr_t)curthread] = 0;
        unfinished--;
    }
}
