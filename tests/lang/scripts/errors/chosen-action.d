BEGIN { pid ? printf("yes") : 1; }
