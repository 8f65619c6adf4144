self int py_shown, py_is_wanted, py_is_routine;

/* The standard library raises and handles some types all the time. Those count once they reach the program's code. */
runtime$target:::python-unwind
/is_watched && this->py_is_new/
{
    self->py_is_wanted = is_wanted[strjoin(".", this->py_name)];
    self->py_is_routine = self->py_is_wanted && index(" KeyError IndexError AttributeError TypeError ValueError ",
                                                      strjoin(" ", strjoin(this->py_name, " "))) >= 0;
}

runtime$target:::python-unwind
/self->py_is_routine/
{
    this->py_file = __try_copyinstr(word[py_code + 112] + py_ascii, 250);
    self->py_is_routine = index(this->py_file, "+<frozen ") == 0 ||
        ((index(this->py_file, "/lib/python3.") > 0 || index(this->py_file, "/lib64/python3.") > 0) &&
         index(this->py_file, "-packages/") < 0);
}

runtime$target:::python-unwind
/self->py_is_wanted && !self->py_is_routine/
{
    self->py_is_wanted = 0;
    printf("%d %d %d %d", pid, 0, 0, 0);
    __signal_thread(SIGURG);
}

runtime$target:::python-unwind
{
    this->py_is_fatal = this->py_type && py_is_in["Thread._bootstrap_inner"];
    this->py_object = (uint64_t)0;
}

/* One exception can pass several of these sites. */
runtime$target:::python-unhandled
{
    this->py_object = arg0;
    this->py_is_fatal = !self->py_shown && (arg0 || this->py_type + 1 > 1);
    self->py_shown = !arg0 && (self->py_shown || this->py_is_fatal);
    if (arg0)
        this->py_type = word[arg0 + 8];
}

runtime$target:::python-unwind, runtime$target:::python-unhandled
/is_watched && takes_unhandled && this->py_is_fatal && __try_copyinstr(word[this->py_type + 24], 64) != "+SystemExit"/
{
    printf("%d %d %d %d", pid, 1, this->py_object, 0);
    __signal_thread(SIGURG);
}

