/* A library's constructor can load another. With RTLD_NOLOAD, a call only asks whether one is loaded. */
self int dl_depth;
self uint64_t dl_name[int];
self string dl_error;

pid$target:libc.so.6:dlopen:entry, pid$target:libdl.so.2:dlopen:entry, pid$target:ld-musl*:dlopen:entry
{
    self->dl_name[++self->dl_depth] = arg1 & 4 ? 0 : arg0;
    printf("%s\n", "search");
}

runtime$target:::loader-open, pid$target:ld-musl*:open:entry
/self->dl_depth/
{
    printf("%s %s\n", "looked", text_at[arg0]);
}

pid$target:libc.so.6:_dl_signal_exception:entry, pid$target:ld-linux*:_dl_signal_exception:entry
/self->dl_depth/
{
    this->dl_file = text_at[word[arg1]];
    self->dl_error = strjoin(strjoin(this->dl_file, this->dl_file == "" ? "" : ": "), text_at[word[arg1 + 8]]);
    if ((int)arg0)
        self->dl_error = strjoin(strjoin(self->dl_error, ": "), strerror((int)arg0));
}

pid$target:libc.so.6:dlopen:return, pid$target:libdl.so.2:dlopen:return, pid$target:ld-musl*:dlopen:return
/self->dl_depth && self->dl_name[self->dl_depth] && !uregs[R_R0]/
{
    printf("%s %s %d\n", "failed-load", "", pid);
    printf("%s %s\n", "name", text_at[self->dl_name[self->dl_depth]]);
    if (self->dl_error != NULL)
        printf("%s %s\n", "message", self->dl_error);
    jstack(64);
    printf("%s\n", "done");
}

pid$target:libc.so.6:dlopen:return, pid$target:libdl.so.2:dlopen:return, pid$target:ld-musl*:dlopen:return
/self->dl_depth/
{
    self->dl_name[self->dl_depth--] = 0;
    self->dl_error = NULL;
}

