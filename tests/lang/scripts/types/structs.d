struct point { short x; long y; };
typedef struct { char tag; struct point at; int rest[3]; } shape_t;

shape_t one, other;

BEGIN
{
    one.tag = 's';
    one.at.x = -3;
    one.at.y = 1L << 40;
    one.rest[2] = 9;
    other = one;
    one.at.x = 0;
    printf("%c %d %d %d\n", other.tag, other.at.x, other.at.y, other.rest[2]);
    printf("%d %d\n", sizeof(struct point), sizeof(shape_t));
    printf("%d %d\n", offsetof(struct point, y), offsetof(shape_t, rest));
    this->pointer = (struct point *)alloca(sizeof(struct point));
    this->pointer->y = 5;
    printf("%d\n", (*this->pointer).y);
    exit(0);
}
