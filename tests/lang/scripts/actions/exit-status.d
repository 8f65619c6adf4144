BEGIN { code = 40; exit(code + 2); }
END { printf("END still runs\n"); }
