BEGIN { pid && (printf("%d\n", 1), 1); }
