#pragma D option quiet
#pragma D option nativecalls

inline int is_traced = ${IS_TARGET};

/* Such a program's calls fire no probe. */
proc:::exec-success
/is_traced && __is_32_bit_code/
{
    trace(pid);
}

