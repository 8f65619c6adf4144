/* strerror(), in the words of the GNU C library. */

inline string __subroutine_strerror[int number] =
    number == 0 ? "Success" :
    number == EPERM ? "Operation not permitted" :
    number == ENOENT ? "No such file or directory" :
    number == ESRCH ? "No such process" :
    number == EINTR ? "Interrupted system call" :
    number == EIO ? "Input/output error" :
    number == ENXIO ? "No such device or address" :
    number == E2BIG ? "Argument list too long" :
    number == ENOEXEC ? "Exec format error" :
    number == EBADF ? "Bad file descriptor" :
    number == ECHILD ? "No child processes" :
    number == EAGAIN ? "Resource temporarily unavailable" :
    number == ENOMEM ? "Cannot allocate memory" :
    number == EACCES ? "Permission denied" :
    number == EFAULT ? "Bad address" :
    number == ENOTBLK ? "Block device required" :
    number == EBUSY ? "Device or resource busy" :
    number == EEXIST ? "File exists" :
    number == EXDEV ? "Invalid cross-device link" :
    number == ENODEV ? "No such device" :
    number == ENOTDIR ? "Not a directory" :
    number == EISDIR ? "Is a directory" :
    number == EINVAL ? "Invalid argument" :
    number == ENFILE ? "Too many open files in system" :
    number == EMFILE ? "Too many open files" :
    number == ENOTTY ? "Inappropriate ioctl for device" :
    number == ETXTBSY ? "Text file busy" :
    number == EFBIG ? "File too large" :
    number == ENOSPC ? "No space left on device" :
    number == ESPIPE ? "Illegal seek" :
    number == EROFS ? "Read-only file system" :
    number == EMLINK ? "Too many links" :
    number == EPIPE ? "Broken pipe" :
    number == EDOM ? "Numerical argument out of domain" :
    number == ERANGE ? "Numerical result out of range" :
    number == EDEADLK ? "Resource deadlock avoided" :
    number == ENAMETOOLONG ? "File name too long" :
    number == ENOLCK ? "No locks available" :
    number == ENOSYS ? "Function not implemented" :
    number == ENOTEMPTY ? "Directory not empty" :
    number == ELOOP ? "Too many levels of symbolic links" :
    number == ENOMSG ? "No message of desired type" :
    number == EIDRM ? "Identifier removed" :
    number == ECHRNG ? "Channel number out of range" :
    number == EL2NSYNC ? "Level 2 not synchronized" :
    number == EL3HLT ? "Level 3 halted" :
    number == EL3RST ? "Level 3 reset" :
    number == ELNRNG ? "Link number out of range" :
    number == EUNATCH ? "Protocol driver not attached" :
    number == ENOCSI ? "No CSI structure available" :
    number == EL2HLT ? "Level 2 halted" :
    number == EBADE ? "Invalid exchange" :
    number == EBADR ? "Invalid request descriptor" :
    number == EXFULL ? "Exchange full" :
    number == ENOANO ? "No anode" :
    number == EBADRQC ? "Invalid request code" :
    number == EBADSLT ? "Invalid slot" :
    number == EBFONT ? "Bad font file format" :
    number == ENOSTR ? "Device not a stream" :
    number == ENODATA ? "No data available" :
    number == ETIME ? "Timer expired" :
    number == ENOSR ? "Out of streams resources" :
    number == ENONET ? "Machine is not on the network" :
    number == ENOPKG ? "Package not installed" :
    number == EREMOTE ? "Object is remote" :
    number == ENOLINK ? "Link has been severed" :
    number == EADV ? "Advertise error" :
    number == ESRMNT ? "Srmount error" :
    number == ECOMM ? "Communication error on send" :
    number == EPROTO ? "Protocol error" :
    number == EMULTIHOP ? "Multihop attempted" :
    number == EDOTDOT ? "RFS specific error" :
    number == EBADMSG ? "Bad message" :
    number == EOVERFLOW ? "Value too large for defined data type" :
    number == ENOTUNIQ ? "Name not unique on network" :
    number == EBADFD ? "File descriptor in bad state" :
    number == EREMCHG ? "Remote address changed" :
    number == ELIBACC ? "Can not access a needed shared library" :
    number == ELIBBAD ? "Accessing a corrupted shared library" :
    number == ELIBSCN ? ".lib section in a.out corrupted" :
    number == ELIBMAX ? "Attempting to link in too many shared libraries" :
    number == ELIBEXEC ? "Cannot exec a shared library directly" :
    number == EILSEQ ? "Invalid or incomplete multibyte or wide character" :
    number == ERESTART ? "Interrupted system call should be restarted" :
    number == ESTRPIPE ? "Streams pipe error" :
    number == EUSERS ? "Too many users" :
    number == ENOTSOCK ? "Socket operation on non-socket" :
    number == EDESTADDRREQ ? "Destination address required" :
    number == EMSGSIZE ? "Message too long" :
    number == EPROTOTYPE ? "Protocol wrong type for socket" :
    number == ENOPROTOOPT ? "Protocol not available" :
    number == EPROTONOSUPPORT ? "Protocol not supported" :
    number == ESOCKTNOSUPPORT ? "Socket type not supported" :
    number == EOPNOTSUPP ? "Operation not supported" :
    number == EPFNOSUPPORT ? "Protocol family not supported" :
    number == EAFNOSUPPORT ? "Address family not supported by protocol" :
    number == EADDRINUSE ? "Address already in use" :
    number == EADDRNOTAVAIL ? "Cannot assign requested address" :
    number == ENETDOWN ? "Network is down" :
    number == ENETUNREACH ? "Network is unreachable" :
    number == ENETRESET ? "Network dropped connection on reset" :
    number == ECONNABORTED ? "Software caused connection abort" :
    number == ECONNRESET ? "Connection reset by peer" :
    number == ENOBUFS ? "No buffer space available" :
    number == EISCONN ? "Transport endpoint is already connected" :
    number == ENOTCONN ? "Transport endpoint is not connected" :
    number == ESHUTDOWN ? "Cannot send after transport endpoint shutdown" :
    number == ETOOMANYREFS ? "Too many references: cannot splice" :
    number == ETIMEDOUT ? "Connection timed out" :
    number == ECONNREFUSED ? "Connection refused" :
    number == EHOSTDOWN ? "Host is down" :
    number == EHOSTUNREACH ? "No route to host" :
    number == EALREADY ? "Operation already in progress" :
    number == EINPROGRESS ? "Operation now in progress" :
    number == ESTALE ? "Stale file handle" :
    number == EUCLEAN ? "Structure needs cleaning" :
    number == ENOTNAM ? "Not a XENIX named type file" :
    number == ENAVAIL ? "No XENIX semaphores available" :
    number == EISNAM ? "Is a named type file" :
    number == EREMOTEIO ? "Remote I/O error" :
    number == EDQUOT ? "Disk quota exceeded" :
    number == ENOMEDIUM ? "No medium found" :
    number == EMEDIUMTYPE ? "Wrong medium type" :
    number == ECANCELED ? "Operation canceled" :
    number == ENOKEY ? "Required key not available" :
    number == EKEYEXPIRED ? "Key has expired" :
    number == EKEYREVOKED ? "Key has been revoked" :
    number == EKEYREJECTED ? "Key was rejected by service" :
    number == EOWNERDEAD ? "Owner died" :
    number == ENOTRECOVERABLE ? "State not recoverable" :
    number == ERFKILL ? "Operation not possible due to RF-kill" :
    number == EHWPOISON ? "Memory page has hardware error" :
    strjoin("Unknown error ", lltostr(number));
