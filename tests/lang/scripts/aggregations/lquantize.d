BEGIN
{
    @ = lquantize(-11, -10, 20, 10);
    @ = lquantize(-1, -10, 20, 10);
    @ = lquantize(19, -10, 20, 10);
    @ = lquantize(20, -10, 20, 10);
    exit(0);
}
