
runtime$target:::python-unwind
/this->py_is_told/
{
    if (this->py_path && py_has_flag[word[this->py_path + 8], 25] && word[this->py_path + 16] > 32)
        printf("%s %s\n", "sought", "...");
    printf("%s\n", "done");
}

