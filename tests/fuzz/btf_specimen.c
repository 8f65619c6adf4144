/* Types of each kind, whose BTF is the seed of fuzz_btf.c. */
struct unknown;
typedef unsigned long word;
enum colour { RED, GREEN = 7 };

struct shelf {
    struct shelf *next;
    const char name[8];
    enum colour colour : 3;
    _Bool is_full;
    float weight;
    union {
        word words[2];
        int (*count)(struct shelf *, struct unknown *);
    };
} shelf;

word weigh(const struct shelf *each);

word weigh(const struct shelf *each)
{
    return each->words[0];
}
