#pragma D option quiet
#pragma D option zdefs
#pragma D option strsize=1024
#pragma D option scratchsize=16k

/* Each line is a label and its values. An event starts with its kind, its language and its process, may go on in other
 * clauses of the same thread, and ends with "done". After a label and a width come that text's bytes, with their count
 * before them: Latin-1 for a width of 1, UTF-16 for 2, and UTF-32 for 4. */
inline int wants_exceptions = ${WANTS_EXCEPTIONS};
inline string text_at[uint64_t at] = substr(__try_copyinstr(at, 1000), 1);

BEGIN
{
    printf("%s\n", "start");
}

runtime$target:::*-present, pid$target:libSystem.Native.so:SystemNative_Abort:entry
{
    this->is_present = 1;
}

/* .NET tells of its events itself, once it has been asked to. Before it runs any of the program it loads
 * libSystem.Native.so, and then its compiler. */
pid$target:libclrjit.so:jitStartup:entry
{
    printf("%s %d\n", "stream", pid);
}

