
/* A function is the class if its instances have this prototype. It is the prototype's first field, in it or beside it;
 * or failing that, what the map's chain of earlier maps ends in. */
inline uint64_t js_if_class[uint64_t function] = js_kind[function] + 1 > 1024 && js_is_map[js[function, 56]] &&
    js[js[function, 56], 24] == this->js_prototype && js_kind[js[function, arg2]] + 1 > 128 ? function : 0;
inline uint64_t js_earlier = js_is_map[this->js_root] ? js[this->js_root, 32] : this->js_root;

runtime$target:::node-pause, runtime$target:::node-placed, runtime$target:::node-large-done
/js_is_map[this->js_chosen]/
{
    this->js_map = this->js_chosen;
    this->js_kind = u16[this->js_map + 11];
    this->type = this->js_kind < 128 ? "string" : js_is_elements ? "[elements]" : js_is_properties ? "[properties]" :
        js_is_context ? "[context]" : this->js_kind == (arg6 & 0xffff) ? "number" : this->js_kind == arg8 ? "closure" :
        this->js_kind < 1024 ? "[internal]" : "[object]";
    if (this->type == "[object]") {
        this->js_prototype = js[this->js_map, 24];
        this->js_class = js[this->js_prototype, 8 * u8[js[this->js_prototype, 0] + 8]];
        this->js_class = js_if_class[this->js_class];
    }
    if (this->type == "[object]" && !this->js_class) {
        this->js_class = js[js[this->js_prototype, 8], 16];
        this->js_class = js_if_class[this->js_class];
    }
    if (this->type == "[object]" && !this->js_class) {
        this->js_root = this->js_map;
        this->js_root = js_earlier; this->js_root = js_earlier; this->js_root = js_earlier; this->js_root = js_earlier;
        this->js_root = js_earlier; this->js_root = js_earlier; this->js_root = js_earlier; this->js_root = js_earlier;
        this->js_class = js_if_class[this->js_root];
    }
    if (this->js_class) {
        this->js_class = js_name_or_scope[this->js_class];
        this->js_class = js_name_in[this->js_class];
        this->js_name = js_name[this->js_class];
        this->type = this->js_name != "" ? this->js_name : this->type;
    }
    @types[pid, this->js_hash, this->type, this->js_is_other] = sum(this->js_bytes);
}
