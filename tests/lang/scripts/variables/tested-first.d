BEGIN /!seen["a", 1]/ { printf("first\n"); }
BEGIN { seen["a", 1] = 1L << 40; }
BEGIN /!seen["a", 1]/ { printf("again\n"); }
BEGIN { printf("%d\n", seen["a", 1]); exit(0); }
