self uint64_t js_prototype, js_last, js_before;
self int js_is_fresh;
self string js_class;
this uint64_t js_map, js_keys, js_details, js_text, js_todo[16];
this int js_left, js_is_new;

/* An error does not lead to its class's name in a few steps, so that is noted as it is made. */
runtime$target:::node-error
{
    this->js_function = js_kind[word[arg1]] > 1024 ? word[arg1] : word[arg0];
    this->js_scope = js_name_or_scope[this->js_function];
    this->js_scope = js_name_in[this->js_scope];
    self->js_is_fresh = 1;
    self->js_class = js_name[this->js_scope];
    this->js_first = js[this->js_function, 56]; /* the prototype, or once there is an instance, a map */
    self->js_prototype = js[js[this->js_first, 0], 0] == js[this->js_first, 0] ? js[this->js_first, 24] : this->js_first;
}

inline uint64_t js_message_at[int index] = index < (u32[this->js_map + 15] >> 10 & 0x3ff) &&
    js_name[js[this->js_keys, 24 + 24 * index]] == "message" ? js[this->js_keys, 32 + 24 * index] : 0;

/* An error that is thrown again counts once, though another may have come between. */
runtime$target:::node-throw
{
    this->js_is_new = self->js_is_fresh || js_kind[arg0] <= 1024 || !(arg0 & 1) ||
        (arg0 != self->js_last && arg0 != self->js_before);
    self->js_is_fresh = 0;
    self->js_before = arg0 == self->js_last ? self->js_before : self->js_last;
    self->js_last = arg0;
}

/* Details say which field has the value. The first fields are in the object, and the rest in an array. */
runtime$target:::node-throw
/this->js_is_new/
{
    this->js_kind = js_kind[arg0];
    this->js_map = this->js_kind > 1024 && arg0 & 1 ? js[arg0, 0] : 0;
    this->js_keys = js[this->js_map, 40];
    this->js_details = !this->js_map ? 0 :
        (js_message_at[0] | js_message_at[1] | js_message_at[2] | js_message_at[3] | js_message_at[4] |
         js_message_at[5]) >> 32;
    this->js_field = this->js_details >> 19 & 0x3ff;
    this->js_inside = u8[this->js_map + 7] - u8[this->js_map + 8];
    this->js_todo[0] = !this->js_details || this->js_details & 32 ? arg0 :
        this->js_field < this->js_inside ? js[arg0, 8 * (u8[this->js_map + 8] + this->js_field)] :
        js[js[arg0, 8], 16 + 8 * (this->js_field - this->js_inside)];
    this->js_left = js_kind[this->js_todo[0]] < 128;
    printf("%s %s %d\n", "exception", "Node", pid);
    printf("%s %s\n", "type", this->js_kind < 128 ? "string" : !this->js_map ? "value" :
           js[this->js_map, 24] == self->js_prototype && self->js_class != "" ? self->js_class : "object");
    jstack(64);
}

/* A string may be a pair of others (1), a slice of one (3), or stand for one (5). Each step takes one from the list. */
inline int js_form = js_kind[this->js_text] & 7;
inline uint64_t js_whole = js_form == 3 ? js[this->js_text, 16] : this->js_text;
inline int js_width = js_kind[js_whole] & 7 ? 0 : js_kind[js_whole] & 8 ? 1 : 2;
inline void *js_bytes = __try_copyin(js_whole + 15 + (js_form == 3 ? (js[this->js_text, 24] >> 32) * js_width : 0),
                                     js_length[this->js_text] * js_width, 512);

