this uint64_t py_text, py_path, py_skip, py_entry, py_end;
this int py_is_load, py_is_told;

inline int py_has_flag[uint64_t type, int bit] = type + 1 > 1 && word[type + 168] + 1 && word[type + 168] >> bit & 1;
inline int py_is_text = py_has_flag[word[this->py_text + 8], 28] && u32[this->py_text + 32] >> 5 & 1;
inline int py_width = py_is_text ? u32[this->py_text + 32] >> 2 & 7 : 0;
inline void *py_bytes = __try_copyin(this->py_text + py_ascii + (u32[this->py_text + 32] >> 6 & 1 ? 0 : py_minor == 11 ? 24 : 16),
                                     word[this->py_text + 16] * py_width, 512);

self string py_unreported;

/* The modules that are frozen into the interpreter raise and handle exceptions at each import. One of theirs counts once
 * it has left them, or if it is that of an import that has failed. GeneratorExit only closes a generator. */
runtime$target:::python-unwind
/this->py_is_new || self->py_unreported != NULL/
{
    this->py_name = this->py_is_new ? this->py_name : self->py_unreported;
    this->py_is_new = this->py_name != "GeneratorExit" && (__try_copyinstr(word[py_code + 112] + py_ascii, 8) != "+<frozen " ||
        (this->py_name == "ModuleNotFoundError" && py_is_in["_find_and_load_unlocked"]));
    self->py_unreported = this->py_is_new || this->py_name == "GeneratorExit" ? NULL : this->py_name;
}

/* The message is the first argument, if that is text. */
runtime$target:::python-unwind
/this->py_is_new/
{
    this->py_is_load = this->py_name == "ModuleNotFoundError" || this->py_name == "ImportError";
    this->py_is_told = wants_exceptions || this->py_is_load;
    this->py_is_made = py_has_flag[word[this->py_value + 8], 30];
    this->py_text = this->py_is_made ? word[this->py_value + 24] : this->py_value;
    if (py_has_flag[word[this->py_text + 8], 26])
        this->py_text = word[this->py_text + 16] ? word[this->py_text + py_tuple_items] : 0;
}

/* An OSError starts with its number. */
runtime$target:::python-unwind
/this->py_is_told/
{
    if (this->py_is_made && py_has_flag[word[this->py_text + 8], 24] && word[word[this->py_value + 24] + 16] > 1)
        this->py_text = word[word[this->py_value + 24] + py_tuple_items + 8];
    printf("%s %s %d\n", "exception", "Python", pid);
    printf("%s %s\n", "type", this->py_name);
    printf("%s %d\n", "message", py_width);
    tracemem(py_bytes, 520);
    jstack(64);
}

/* The function that gives up has its parent package's path in its third variable, or None for a module at the top. */
runtime$target:::python-unwind
/this->py_is_load && this->py_is_made/
{
    this->py_text = word[this->py_value + 80];
    printf("%s %d\n", "name", py_width);
    tracemem(py_bytes, 520);
    if (py_is_in["_find_and_load_unlocked"])
        this->py_path = word[py_locals + 16] & ~3;
    this->py_wants_sys = this->py_path && text_at[word[word[this->py_path + 8] + 24]] == "NoneType" &&
        index(text_at[this->py_text + py_ascii], ".") < 0;
}

/* sys.path is among the first 160 entries of the module's dictionary, each a key and a value. */
inline uint64_t py_path_1[uint64_t at] = __try_integer(word[at] + this->py_skip, 5) == 0x68746170 ? word[at + 8] : 0;
inline uint64_t py_path_4[uint64_t at] = py_path_1[at] | py_path_1[at + 16] | py_path_1[at + 32] | py_path_1[at + 48];
inline uint64_t py_path_16[uint64_t at] = py_path_4[at] | py_path_4[at + 64] | py_path_4[at + 128] | py_path_4[at + 192];

runtime$target:::python-unwind
/this->py_wants_sys/
{
    this->py_keys = word[py_sys + 32];
    this->py_entry = this->py_keys + 32 + (1 << u8[this->py_keys + 9]);
    this->py_end = this->py_entry + 16 * word[this->py_keys + 24];
    this->py_skip = py_ascii;
    this->py_path = 0;
}

