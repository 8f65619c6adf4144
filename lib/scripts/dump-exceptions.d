#pragma D option quiet
#pragma D option zdefs
#pragma D option destructive

/* fathom dump has the process under ptrace, and stops the thread at the signal, which the program never gets. Without
 * Fathom, it would be ignored. A record has the process, whether the exception is unhandled, its address, and
 * whether that is the address of a reference to it. */
inline int is_watched = ${IS_WATCHED} && curthread->ptrace;
inline int takes_unhandled = ${TAKES_UNHANDLED};
inline int ends_with[string name, string end] = strlen(name) >= strlen(end) && substr(name, -strlen(end)) == end;
inline int is_wanted[string name] = ${IS_WANTED};

runtime$target:::*-present
{
    this->is_present = 1;
}

