BEGIN
{
    @["plum", 2] = sum(5);
    @["fig", 10] = sum(5);
    @["fig", 9] = sum(5);
    @["a name that is longer than the column that it is printed in", 1] = sum(1);
    exit(0);
}
