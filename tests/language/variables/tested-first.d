BEGIN /!seen["a", 1]/ { printf("first\n"); }
BEGIN { seen["a", 1] = 1L << 40; }
BEGIN /!seen["a", 1]/ { printf("again\n"); }
BEGIN { printf("%d %d %d\n", seen["a", 1], (boolean_t)1 == B_TRUE, B_FALSE); exit(0); }
