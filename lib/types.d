/* Types that scripts take for granted, and that the kernel's BTF may lack. The commonest are built in. */

typedef enum { B_FALSE, B_TRUE } boolean_t;

typedef unsigned char u_char;
typedef unsigned short u_short;
typedef unsigned int u_int;
typedef unsigned long u_long;

typedef int lwpid_t;
typedef short pri_t;
typedef long off64_t;
typedef long long offset_t;
typedef unsigned long long u_offset_t;

typedef uint32_t socklen_t;
typedef uint16_t in_port_t;
typedef uint32_t in_addr_t;

/* As a 64-bit process has them. */
struct timespec {
    time_t tv_sec;
    long tv_nsec;
};

struct timeval {
    time_t tv_sec;
    long tv_usec;
};

typedef struct timespec timespec_t;
typedef struct timespec timestruc_t;
