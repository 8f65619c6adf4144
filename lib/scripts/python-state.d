/* CPython passes python-unwind in each frame that an exception reaches, with the frame's object in arg0, and
 * python-unhandled before it shows one. The other arguments say how this build lays out its state. */
inline uint64_t py_minor = arg1;
inline uint64_t py_interpreter = word[arg2];
inline uint64_t py_thread = word[py_minor == 11 ? arg3 : py_interpreter + arg3]; /* the holder of the GIL */
inline uint64_t py_sys = word[py_interpreter + arg4];
inline uint64_t py_tuple_items = arg6;
inline uint64_t py_frame = word[arg0 + 24];
inline uint64_t py_code = word[py_frame + arg7] & ~3;
inline uint64_t py_locals = py_frame + arg8;
inline uint64_t py_opcode = u8[word[py_frame + 56]];
inline uint64_t py_ascii = py_minor == 11 ? 48 : 40; /* where a string's characters are */
inline int py_is_in[string function] = __try_copyinstr(word[py_code + 128] + py_ascii, 64) == strjoin("+", function);

this uint64_t py_slot, py_running, py_value, py_type, py_traceback;
this int py_is_new;
this string py_name;
self uint64_t py_last;

/* 3.11 has a type, a value and a traceback, and the value may still be the bare arguments. */
runtime$target:::python-unwind, runtime$target:::python-unhandled
{
    this->py_slot = py_thread + arg5;
    this->py_value = word[this->py_slot + (py_minor == 11 ? 8 : 0)];
    this->py_type = py_minor == 11 ? word[this->py_slot] : word[this->py_value + 8];
    this->py_traceback = word[py_minor == 11 ? this->py_slot + 16 : this->py_value + 40];
}

/* An interpreter with a GIL of its own has another holder, whose exception cannot be found. The traceback of a failed
 * import is cut back as it leaves the import system, so it looks new again. */
runtime$target:::python-unwind
{
    this->py_running = py_minor > 12 ? word[py_thread + 72] : word[word[py_thread + 56] + (py_minor == 11 ? 8 : 0)];
    if (this->py_running != py_frame)
        this->py_type = this->py_value = this->py_traceback = 0;
    this->py_is_new = py_opcode == (arg9 & 0xff) ||
        (!this->py_traceback && this->py_type && !(py_opcode == arg9 >> 8 && this->py_value == self->py_last));
    self->py_last = this->py_value;
    if (this->py_is_new)
        this->py_name = substr(__try_copyinstr(this->py_type ? word[this->py_type + 24] : 0, 200), 1);
}

