int counter;

inline int DOZEN = 12;
inline int doubled = 2 * counter;
inline string parity[int number] = number % 2 ? "odd" : "even";

BEGIN
{
    counter = 4;
    printf("%d %s %s\n", doubled, parity[DOZEN], parity[counter + 1]);
    exit(0);
}
