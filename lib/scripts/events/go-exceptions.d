/* A string has its text, and so has the first member of the usual errors. */
runtime$target:::go-panic
{
    this->go_type = arg0 ? go_type_name[arg0] : "nil";
    printf("%s %s %d\n", "exception", "Go", pid);
    printf("%s %s\n", "type", this->go_type);
    if (arg0 && ((u8[arg0 + 23] & 31) == 24 || this->go_type == "*errors.errorString" || this->go_type == "*fmt.wrapError"))
        printf("%s %s\n", "message", word[arg1 + 8] ? substr(__try_copyinstr(word[arg1], word[arg1 + 8]), 1) : "");
    jstack(64);
    printf("%s\n", "done");
}

