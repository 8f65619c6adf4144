string empty;

BEGIN
{
    fruit = "pear";
    copy = fruit;
    fruit = "apple";
    printf("%s %s [%s]\n", fruit, copy, empty);
    printf("%d %d %d %d\n", fruit < copy, fruit == "apple", fruit != "apples", "b" >= "ab");
    printf("%c\n", copy[2]);
    exit(0);
}
