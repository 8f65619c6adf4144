int squares[4];
char word[8];

BEGIN
{
    i = 3;
    squares[2] = 4;
    squares[i] = i * i;
    printf("%d %d %d %d\n", squares[0], squares[2], squares[i], sizeof(squares));
    word[0] = 'o';
    word[1] = 'k';
    printf("%s %s\n", word, stringof(word));
    exit(0);
}
