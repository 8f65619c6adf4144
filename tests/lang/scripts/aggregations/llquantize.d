BEGIN
{
    @ = llquantize(2, 3, 1, 2, 3);
    @ = llquantize(8, 3, 1, 2, 3);
    @ = llquantize(26, 3, 1, 2, 3);
    @ = llquantize(27, 3, 1, 2, 3);
    exit(0);
}
