runtime$target:::node-pause, runtime$target:::node-placed, runtime$target:::node-large-done /this->js_start/
{
    this->js_map = word[js_at]; this->js_kind = u16[this->js_map + 11];
    this->js_size = js_is_map[this->js_map] ? js_size : 0;
    if (!this->js_passed || rand() % (this->js_passed + this->js_size) < this->js_size) {
        this->js_drawn = this->js_map; this->js_drawn_at = this->js_passed;
    }
    if (this->js_passed < this->js_asked) this->js_chosen = this->js_drawn;
    this->js_passed += this->js_size;
    if (!this->js_size || this->js_passed >> 17) this->js_start = 0;
    else if (js_repeats[1] && js_repeats[2] && js_repeats[7] && js_repeats[31] && this->js_passed >= this->js_asked) {
        this->js_chosen = this->js_drawn; this->js_start = 0; this->js_is_other = this->js_drawn_at >= this->js_asked;
    }
}
