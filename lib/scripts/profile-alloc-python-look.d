
runtime$target:::python-block, ${LOOKS}
/(this->py_block = ${BLOCK}) && (this->py_block & 1 || py_is_freed || ${IS_SAMPLE})/
{
    this->py_block &= ~1;
    this->py_object = py_object_at[0];
    if (!this->py_object)
        this->py_object = py_object_at[16];
    if (!this->py_object)
        this->py_object = py_object_at[32];
    if (py_is_dead && this->py_object != this->py_block && word[this->py_object - 16])
        this->py_object = 0; /* its links to the collector have been written over */
    this->type = "";
    if (this->py_object && (!py_is_dead || py_is_freed))
        this->type = substr(__try_copyinstr(word[word[this->py_object + 8] + 24], 200), 1);
    if (!this->py_object && (py_is_freed || ${IS_SAMPLE}) && !py_is_debugged)
        this->type = "[buffer]";
    if (this->type != "")
        @types[pid, ${HASH}, this->type, 0] = sum(${BYTES});
    if (this->type != "" || py_is_freed || ${IS_SAMPLE})
        this->py_block = ${HASH} = 0;
    ${BLOCK} = this->py_block;
}
