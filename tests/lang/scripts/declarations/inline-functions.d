static inline int declared(void);
BEGIN { printf("one, "), printf("two\n"); }

static inline int defined(int x) { if (x) { return 1; } return 0; }
inline string word = "abcdef";
BEGIN { printf("%d\n", sizeof(word)); exit(0); }
