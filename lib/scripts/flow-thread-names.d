/* A thread may be named at any time, and be gone before the tracer can ask. */
proc:::lwp-exit
/${IS_TARGET}/
{
    trace(pid);
    trace(execname);
}

