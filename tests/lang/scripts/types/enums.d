enum level { LOW = -1, MIDDLE, HIGH = 10, HIGHER };
typedef enum level level_t;

level_t chosen;

BEGIN
{
    chosen = HIGHER;
    printf("%d %d %d %d\n", LOW, MIDDLE, chosen, sizeof(level_t));
    exit(0);
}
