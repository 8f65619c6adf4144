int numbers[4];

BEGIN { count = 4; printf("%d %d\n", &numbers[4] - &numbers[0], &numbers[count] == numbers + 4); }
BEGIN { printf("not reached %p\n", &numbers[count + 1]); }
BEGIN { printf("not reached %d\n", numbers[count]); }
BEGIN { exit(0); }
