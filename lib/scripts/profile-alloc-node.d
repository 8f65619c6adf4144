
/* The allocation that was a sample is read at the thread's next, or as a collection starts. By then it has been filled
 * in, and has not been moved, unless the thread is a helper whose heap another has collected. */
self uint64_t js_next_hash, js_next_bytes, js_retried, js_hash, js_bytes, js_start, js_asked;
self int js_collections;
this uint64_t js_start, js_asked, js_hash, js_bytes, js_passed, js_map, js_kind, js_size, js_drawn, js_chosen;
this uint64_t js_prototype, js_root, js_class, js_drawn_at;
this int js_is_other; /* the object is of a later allocation than the sample, and so perhaps of another function */

runtime$target:::node-retry
{
    self->js_retried = (int)arg0;
}

/* A collection that no allocation has asked for has no object. */
runtime$target:::node-page, runtime$target:::node-large-done, runtime$target:::node-block-done,
runtime$target:::node-first-page
/this->bytes && (probename != "node-first-page" || self->js_retried)/
{
    self->js_next_hash = this->hash;
    self->js_next_bytes = this->bytes;
}

runtime$target:::node-pause, runtime$target:::node-placed, runtime$target:::node-large-done
/self->js_start && (probename == "node-pause" || self->js_next_bytes)/
{
    this->js_start = self->node_runs_code || self->js_collections == node_collections[pid, 1] ? self->js_start : 0;
    this->js_asked = self->js_asked;
    this->js_hash = self->js_hash;
    this->js_bytes = self->js_bytes;
    self->js_start = 0;
}

runtime$target:::node-placed, runtime$target:::node-large-done
/self->js_next_bytes && !self->node_is_collecting/
{
    self->js_asked = probename == "node-large-done" ? 1 : arg1 ? arg1 : self->js_retried;
    self->js_start = self->js_asked ? arg0 & ~1 : 0;
    self->js_hash = self->js_next_hash;
    self->js_bytes = self->js_next_bytes;
    self->js_collections = node_collections[pid, 1];
    self->js_next_bytes = 0;
}

runtime$target:::node-placed
/!arg1/
{
    self->js_retried = 0;
}

/* Optimised code gets several objects in one allocation, so the type is drawn from those, by their sizes. A loop that makes
 * the same objects over and over would end each page at the same one. If the page repeats itself, the type is therefore
 * drawn from a whole round. Each step passes one object, whose map has its size in words at 8 unless that varies. */
inline uint64_t js_at = this->js_start + this->js_passed;
inline int js_is_map[uint64_t object] = object & 1 && js[object, 0] + 1 && js[js[object, 0], 0] == js[object, 0];
inline int js_is_elements = this->js_kind == (arg5 & 0xffff) || this->js_kind == arg5 >> 16;
inline int js_is_properties = this->js_kind == arg6 >> 16;
inline int js_is_context = this->js_kind >= (arg7 & 0xffff) && this->js_kind <= arg7 >> 16;
inline uint64_t js_size = u8[this->js_map + 7] ? 8 * u8[this->js_map + 7] :
    js_is_elements || js_is_context ? 16 + 8 * u32[js_at + 12] : js_is_properties ? 16 + 8 * (u32[js_at + 12] & 0x3ff) :
    !(this->js_kind & ~0x68) ? 23 + u32[js_at + 12] * (this->js_kind & 8 ? 1 : 2) & ~7 : 0;
inline int js_repeats[int rounds] = word[this->js_start + rounds * this->js_passed] == word[this->js_start];

