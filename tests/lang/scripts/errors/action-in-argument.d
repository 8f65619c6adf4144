BEGIN { printf("%d\n", (trace(5), 2)); }
