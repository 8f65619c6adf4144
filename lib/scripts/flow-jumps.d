/* These switch stacks, or leave calls without a return. They are not shown, unless --only names them. */
pid$target::swapcontext:entry, pid$target::swapcontext:return,
pid$target::setcontext:entry, pid$target::setcontext:return,
pid$target:a.out:gogo:entry, pid$target:a.out:gogo:return,
pid$target:a.out:runtime.mcall:entry, pid$target:a.out:runtime.morestack:entry,
pid$target:a.out:runtime.goexit1:entry,
pid$target::*_fcontext:entry, pid$target::*_fcontext:return,
pid$target::_Unwind_[RF][aeo]*:entry, pid$target::_Unwind_[RF][aeo]*:return,
pid$target::execve:entry, pid$target::execve:return
/${FOLLOWED}/
{
}

/* A longjmp() lands where setjmp() was called with the same buffer. */
pid$target::*setjmp:entry
{
    trace(arg0);
    trace(0);
}

pid$target::*longjmp:entry, pid$target::__longjmp_chk:entry
/${FOLLOWED}/
{
    trace(arg0);
    trace(1);
}

