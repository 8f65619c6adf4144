/* A pointer to an object has its lowest bit set. An object starts with its map, which has its kind at 12, its
 * prototype at 24, and at 40 a key and details for each of its properties. */
inline uint64_t js[uint64_t object, uint64_t offset] = word[object - 1 + offset];
inline uint64_t js_kind[uint64_t object] = object & 1 ? u16[js[object, 0] + 11] : -1;
inline uint64_t js_length[uint64_t text] = u32[text + 11];
inline string js_name[uint64_t text] = (js_kind[text] & ~0x60) == 8 ? substr(__try_copyinstr(text + 15, js_length[text]), 1) : "";

/* Where arg2 to arg4 tell the layout. A function that has run has its name after the variables of its scope. */
inline uint64_t js_name_or_scope[uint64_t function] = js[js[function, arg2], arg3];
inline uint64_t js_name_in[uint64_t scope] = js_kind[scope] < 128 ? scope : js[scope, 8 + 8 * arg4 + 16 * (js[scope, 24] >> 32)];

