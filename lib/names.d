/* The names of errors and signals. One that has none gives its number. */

/* The kernel keeps 512 to 516 to itself: a signal has come, and the call will start again or fail with EINTR. */
inline string errno_name[int number] =
    number == EPERM ? "EPERM" : number == ENOENT ? "ENOENT" : number == ESRCH ? "ESRCH" : number == EINTR ? "EINTR" :
    number == EIO ? "EIO" : number == ENXIO ? "ENXIO" : number == E2BIG ? "E2BIG" : number == ENOEXEC ? "ENOEXEC" :
    number == EBADF ? "EBADF" : number == ECHILD ? "ECHILD" : number == EAGAIN ? "EAGAIN" :
    number == ENOMEM ? "ENOMEM" : number == EACCES ? "EACCES" : number == EFAULT ? "EFAULT" :
    number == ENOTBLK ? "ENOTBLK" : number == EBUSY ? "EBUSY" : number == EEXIST ? "EEXIST" :
    number == EXDEV ? "EXDEV" : number == ENODEV ? "ENODEV" : number == ENOTDIR ? "ENOTDIR" :
    number == EISDIR ? "EISDIR" : number == EINVAL ? "EINVAL" : number == ENFILE ? "ENFILE" :
    number == EMFILE ? "EMFILE" : number == ENOTTY ? "ENOTTY" : number == ETXTBSY ? "ETXTBSY" :
    number == EFBIG ? "EFBIG" : number == ENOSPC ? "ENOSPC" : number == ESPIPE ? "ESPIPE" : number == EROFS ? "EROFS" :
    number == EMLINK ? "EMLINK" : number == EPIPE ? "EPIPE" : number == EDOM ? "EDOM" : number == ERANGE ? "ERANGE" :
    number == EDEADLK ? "EDEADLK" : number == ENAMETOOLONG ? "ENAMETOOLONG" : number == ENOLCK ? "ENOLCK" :
    number == ENOSYS ? "ENOSYS" : number == ENOTEMPTY ? "ENOTEMPTY" : number == ELOOP ? "ELOOP" :
    number == ENOMSG ? "ENOMSG" : number == EIDRM ? "EIDRM" : number == ECHRNG ? "ECHRNG" :
    number == EL2NSYNC ? "EL2NSYNC" : number == EL3HLT ? "EL3HLT" : number == EL3RST ? "EL3RST" :
    number == ELNRNG ? "ELNRNG" : number == EUNATCH ? "EUNATCH" : number == ENOCSI ? "ENOCSI" :
    number == EL2HLT ? "EL2HLT" : number == EBADE ? "EBADE" : number == EBADR ? "EBADR" : number == EXFULL ? "EXFULL" :
    number == ENOANO ? "ENOANO" : number == EBADRQC ? "EBADRQC" : number == EBADSLT ? "EBADSLT" :
    number == EBFONT ? "EBFONT" : number == ENOSTR ? "ENOSTR" : number == ENODATA ? "ENODATA" :
    number == ETIME ? "ETIME" : number == ENOSR ? "ENOSR" : number == ENONET ? "ENONET" : number == ENOPKG ? "ENOPKG" :
    number == EREMOTE ? "EREMOTE" : number == ENOLINK ? "ENOLINK" : number == EADV ? "EADV" :
    number == ESRMNT ? "ESRMNT" : number == ECOMM ? "ECOMM" : number == EPROTO ? "EPROTO" :
    number == EMULTIHOP ? "EMULTIHOP" : number == EDOTDOT ? "EDOTDOT" : number == EBADMSG ? "EBADMSG" :
    number == EOVERFLOW ? "EOVERFLOW" : number == ENOTUNIQ ? "ENOTUNIQ" : number == EBADFD ? "EBADFD" :
    number == EREMCHG ? "EREMCHG" : number == ELIBACC ? "ELIBACC" : number == ELIBBAD ? "ELIBBAD" :
    number == ELIBSCN ? "ELIBSCN" : number == ELIBMAX ? "ELIBMAX" : number == ELIBEXEC ? "ELIBEXEC" :
    number == EILSEQ ? "EILSEQ" : number == ERESTART ? "ERESTART" : number == ESTRPIPE ? "ESTRPIPE" :
    number == EUSERS ? "EUSERS" : number == ENOTSOCK ? "ENOTSOCK" : number == EDESTADDRREQ ? "EDESTADDRREQ" :
    number == EMSGSIZE ? "EMSGSIZE" : number == EPROTOTYPE ? "EPROTOTYPE" : number == ENOPROTOOPT ? "ENOPROTOOPT" :
    number == EPROTONOSUPPORT ? "EPROTONOSUPPORT" : number == ESOCKTNOSUPPORT ? "ESOCKTNOSUPPORT" :
    number == EOPNOTSUPP ? "EOPNOTSUPP" : number == EPFNOSUPPORT ? "EPFNOSUPPORT" :
    number == EAFNOSUPPORT ? "EAFNOSUPPORT" : number == EADDRINUSE ? "EADDRINUSE" :
    number == EADDRNOTAVAIL ? "EADDRNOTAVAIL" : number == ENETDOWN ? "ENETDOWN" :
    number == ENETUNREACH ? "ENETUNREACH" : number == ENETRESET ? "ENETRESET" :
    number == ECONNABORTED ? "ECONNABORTED" : number == ECONNRESET ? "ECONNRESET" : number == ENOBUFS ? "ENOBUFS" :
    number == EISCONN ? "EISCONN" : number == ENOTCONN ? "ENOTCONN" : number == ESHUTDOWN ? "ESHUTDOWN" :
    number == ETOOMANYREFS ? "ETOOMANYREFS" : number == ETIMEDOUT ? "ETIMEDOUT" :
    number == ECONNREFUSED ? "ECONNREFUSED" : number == EHOSTDOWN ? "EHOSTDOWN" :
    number == EHOSTUNREACH ? "EHOSTUNREACH" : number == EALREADY ? "EALREADY" : number == EINPROGRESS ? "EINPROGRESS" :
    number == ESTALE ? "ESTALE" : number == EUCLEAN ? "EUCLEAN" : number == ENOTNAM ? "ENOTNAM" :
    number == ENAVAIL ? "ENAVAIL" : number == EISNAM ? "EISNAM" : number == EREMOTEIO ? "EREMOTEIO" :
    number == EDQUOT ? "EDQUOT" : number == ENOMEDIUM ? "ENOMEDIUM" : number == EMEDIUMTYPE ? "EMEDIUMTYPE" :
    number == ECANCELED ? "ECANCELED" : number == ENOKEY ? "ENOKEY" : number == EKEYEXPIRED ? "EKEYEXPIRED" :
    number == EKEYREVOKED ? "EKEYREVOKED" : number == EKEYREJECTED ? "EKEYREJECTED" :
    number == EOWNERDEAD ? "EOWNERDEAD" : number == ENOTRECOVERABLE ? "ENOTRECOVERABLE" :
    number == ERFKILL ? "ERFKILL" : number == EHWPOISON ? "EHWPOISON" :
    number >= 512 && number <= 516 ? "ERESTART" : lltostr(number);

inline string signal_name[int number] =
    number == SIGHUP ? "SIGHUP" : number == SIGINT ? "SIGINT" : number == SIGQUIT ? "SIGQUIT" :
    number == SIGILL ? "SIGILL" : number == SIGTRAP ? "SIGTRAP" : number == SIGABRT ? "SIGABRT" :
    number == SIGBUS ? "SIGBUS" : number == SIGFPE ? "SIGFPE" : number == SIGKILL ? "SIGKILL" :
    number == SIGUSR1 ? "SIGUSR1" : number == SIGSEGV ? "SIGSEGV" : number == SIGUSR2 ? "SIGUSR2" :
    number == SIGPIPE ? "SIGPIPE" : number == SIGALRM ? "SIGALRM" : number == SIGTERM ? "SIGTERM" :
    number == SIGSTKFLT ? "SIGSTKFLT" : number == SIGCHLD ? "SIGCHLD" : number == SIGCONT ? "SIGCONT" :
    number == SIGSTOP ? "SIGSTOP" : number == SIGTSTP ? "SIGTSTP" : number == SIGTTIN ? "SIGTTIN" :
    number == SIGTTOU ? "SIGTTOU" : number == SIGURG ? "SIGURG" : number == SIGXCPU ? "SIGXCPU" :
    number == SIGXFSZ ? "SIGXFSZ" : number == SIGVTALRM ? "SIGVTALRM" : number == SIGPROF ? "SIGPROF" :
    number == SIGWINCH ? "SIGWINCH" : number == SIGIO ? "SIGIO" : number == SIGPWR ? "SIGPWR" :
    number == SIGSYS ? "SIGSYS" :
    strjoin("SIG", lltostr(number));
