BEGIN { printf("%d of %s\n", 1, 2); }
