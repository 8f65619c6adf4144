/* Signals. */

inline int SIGHUP = 1;
inline int SIGINT = 2;
inline int SIGQUIT = 3;
inline int SIGILL = 4;
inline int SIGTRAP = 5;
inline int SIGABRT = 6;
inline int SIGIOT = 6;
inline int SIGBUS = 7;
inline int SIGFPE = 8;
inline int SIGKILL = 9;
inline int SIGUSR1 = 10;
inline int SIGSEGV = 11;
inline int SIGUSR2 = 12;
inline int SIGPIPE = 13;
inline int SIGALRM = 14;
inline int SIGTERM = 15;
inline int SIGSTKFLT = 16;
inline int SIGCHLD = 17;
inline int SIGCLD = 17;
inline int SIGCONT = 18;
inline int SIGSTOP = 19;
inline int SIGTSTP = 20;
inline int SIGTTIN = 21;
inline int SIGTTOU = 22;
inline int SIGURG = 23;
inline int SIGXCPU = 24;
inline int SIGXFSZ = 25;
inline int SIGVTALRM = 26;
inline int SIGPROF = 27;
inline int SIGWINCH = 28;
inline int SIGIO = 29;
inline int SIGPOLL = 29;
inline int SIGPWR = 30;
inline int SIGSYS = 31;
/* The kernel's range. The C library keeps the first two or three for itself. */
inline int SIGRTMIN = 32;
inline int SIGRTMAX = 64;

inline int SIG_DFL = 0;
inline int SIG_IGN = 1;

/* si_code: who sent a signal. */
inline int SI_USER = 0;
inline int SI_KERNEL = 128;
inline int SI_QUEUE = -1;
inline int SI_TIMER = -2;
inline int SI_MESGQ = -3;
inline int SI_ASYNCIO = -4;
inline int SI_SIGIO = -5;
inline int SI_TKILL = -6;

/* si_code of SIGCHLD, and the argument of proc:::exit. */
inline int CLD_EXITED = 1;
inline int CLD_KILLED = 2;
inline int CLD_DUMPED = 3;
inline int CLD_TRAPPED = 4;
inline int CLD_STOPPED = 5;
inline int CLD_CONTINUED = 6;

/* As in C, the members after si_code overlap: the signal and its code say which have a meaning. */
typedef struct {
    int si_signo;
    int si_errno;
    int si_code;
    pid_t si_pid;
    uid_t si_uid;
    int si_status;
    void *si_addr;
} siginfo_t;

/* The kernel keeps no information for a signal that kills at once. */
translator siginfo_t < struct kernel_siginfo *S > {
    si_signo = S != NULL ? S->si_signo : curthread->signal->group_exit_code & 0x7f;
    si_errno = S != NULL ? S->si_errno : 0;
    si_code = S != NULL ? S->si_code : SI_KERNEL;
    si_pid = S != NULL ? S->_sifields._kill._pid : 0;
    si_uid = S != NULL ? S->_sifields._kill._uid : 0;
    si_status = S != NULL ? S->_sifields._sigchld._status : 0;
    si_addr = (void *)(S != NULL ? (uintptr_t)S->_sifields._sigfault._addr : 0);
};
