BEGIN
{
    total = 1 +;
}
