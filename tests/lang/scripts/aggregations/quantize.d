BEGIN
{
    @ = quantize(-3);
    @ = quantize(0, 2);
    @ = quantize(4, 3);
    @ = quantize(7, 2);
    exit(0);
}
