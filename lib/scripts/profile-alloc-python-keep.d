
runtime$target:::python-block
/this->bytes/
{
    py_pooled[pid, 0] = arg0 | 1;
    py_pooled[pid, 1] = this->hash;
}

runtime$target:::python-block, runtime$target:::python-block-free
{
    __await_argument(py_pooled[pid, 0] & ~1);
}

${MALLOCS}
/this->bytes/
{
    self->py_hash = this->hash;
    self->py_bytes = this->bytes;
    self->py_awaits_block = 1;
}

pid$target:libc.so.6:malloc:result, pid$target:libc.so.6:calloc:result, pid$target:libc.so.6:realloc:result,
pid$target:ld-musl*:malloc:result, pid$target:ld-musl*:realloc:result
/self->py_awaits_block/
{
    self->py_awaits_block = 0;
    self->py_block = arg1 ? arg1 | 1 : 0;
}
