/* With generations, ZGC keeps an address above its colours, just past the one bit from 12 to 15 that is set. */
inline uint64_t java_plain[uint64_t bits] = bits < 1 << 16 ? 0 : !(bits >> 48) ? bits :
    bits >> (bits & 1 << 12 ? 13 : bits & 1 << 13 ? 14 : bits & 1 << 14 ? 15 : 16);
inline uint64_t java_reference[uint64_t at] = arg6 ? java_plain[word[at]] : !arg5 ? word[at] :
    u32[at] ? arg3 + (u32[at] << arg4) : 0;

runtime$target:::java-exception
/wants_exceptions || this->java_type == "java/lang/ClassNotFoundException"/
{
    printf("%s %s %d\n", "exception", "Java", pid);
    printf("%s %s\n", "type", this->java_type);
    if (this->java_type == "java/lang/ClassNotFoundException")
        printf("%s %s\n", "sought", text_at[word[arg5]]);
    jstack(64);
    self->java_handle = arg0;
}

/* An array's length follows its header, and its bytes follow that: on a word's boundary, before 23. */
runtime$target:::java-throw
/this->java_thrown/
{
    this->java_message = java_reference[this->java_thrown + arg7];
    this->java_array = this->java_message ? java_reference[this->java_message + arg8] + (arg2 ? 8 : arg1 ? 12 : 16) : 0;
    printf("%s %d\n", "message", !this->java_message ? 0 : u8[this->java_message + arg9] ? 2 : 1);
    tracemem(__try_copyin(this->java_array + (arg1 || u32[this->java_array + 4] ? 4 : 8), u32[this->java_array], 512), 520);
    printf("%s\n", "done");
}

