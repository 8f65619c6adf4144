#pragma D option aggpack

BEGIN
{
    @["even"] = lquantize(1, 0, 9);
    @["even"] = lquantize(2, 0, 9);
    @["peak"] = lquantize(4, 0, 9);
    exit(0);
}
