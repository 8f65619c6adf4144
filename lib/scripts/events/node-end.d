
runtime$target:::node-throw
/this->js_is_new/
{
    if (this->js_left)
        printf("%s %s\n", "message", "...");
    printf("%s\n", "done");
}

