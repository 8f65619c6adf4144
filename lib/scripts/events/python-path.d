runtime$target:::python-unwind /this->py_path && py_has_flag[word[this->py_path + 8], 25] && word[this->py_path + 16] > ${INDEX}/
{ this->py_text = word[word[this->py_path + 24] + 8 * ${INDEX}]; printf("%s %d\n", "sought", py_width); tracemem(py_bytes, 520); }
