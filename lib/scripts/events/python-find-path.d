runtime$target:::python-unwind /!this->py_path && this->py_entry < this->py_end/
{ this->py_path = py_path_16[this->py_entry]; this->py_entry += 256; }
