struct raw { int tenths; char letter; };
typedef struct { int whole; int fraction; string unit; } reading_t;

translator reading_t < struct raw *R > {
    whole = R->tenths / 10;
    fraction = R->tenths % 10;
    unit = R->letter == 'C' ? "Celsius" : "other";
};

BEGIN
{
    this->raw = (struct raw *)alloca(sizeof(struct raw));
    this->raw->tenths = 215;
    this->raw->letter = 'C';
    printf("%d.%d %s\n", xlate<reading_t>(this->raw).whole, xlate<reading_t *>(this->raw)->fraction,
           xlate<reading_t>(this->raw).unit);
    exit(0);
}
