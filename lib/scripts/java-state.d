/* HotSpot passes java-exception as one is made, with a handle in arg0, and java-throw as it looks for a handler, with
 * the exception if that is at hand. arg1 and arg2 say how an object names its class, and arg3 and arg4 are the base and
 * the shift of compressed pointers: to classes in the first, and to objects in the second. */
inline uint64_t java_class_bits[uint64_t object] = arg2 ? word[object] >> 42 : arg1 ? u32[object + 8] : word[object + 8];
inline uint64_t java_class[uint64_t object] = arg1 ? arg3 + (java_class_bits[object] << arg4) : java_class_bits[object];
inline string java_symbol[uint64_t symbol] = substr(__try_copyinstr(symbol + 6, u16[symbol + 4]), 1);
inline string java_name[uint64_t class] = java_symbol[word[class + 24]];

/* The exception that was made last, if it is wanted, until it is thrown. */
self uint64_t java_handle, java_object, java_bits;
this uint64_t java_thrown;

runtime$target:::java-exception-made
/self->java_handle/
{
    self->java_object = word[self->java_handle];
    self->java_bits = java_class_bits[self->java_object];
}

runtime$target:::java-throw
/self->java_object/
{
    this->java_thrown = arg0 ? arg0 : self->java_object;
    if (java_class_bits[this->java_thrown] != self->java_bits)
        this->java_thrown = 0;
    self->java_handle = self->java_object = self->java_bits = 0;
}

runtime$target:::java-exception
{
    this->java_type = java_name[java_class[word[arg0]]];
    this->java_was_unthrown = self->java_object != 0;
    self->java_handle = self->java_object = self->java_bits = 0;
}

