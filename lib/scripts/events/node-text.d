runtime$target:::node-throw /this->js_left/
{
    this->js_text = this->js_todo[--this->js_left];
    if (js_form == 1 && this->js_left < 15) this->js_todo[this->js_left++] = js[this->js_text, 24];
    if (js_form == 1 || js_form == 5) this->js_todo[this->js_left++] = js[this->js_text, 16];
    else { printf("%s %d\n", "message", js_width); tracemem(js_bytes, 520); }
}
