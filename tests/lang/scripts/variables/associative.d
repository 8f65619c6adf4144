struct stock { int count; string place; };
struct stock stock[string];

BEGIN
{
    grid[1, "b"] = 12;
    grid[1, "bb"] = 13;
    grid[2, "b"]++;
    printf("%d %d %d %d\n", grid[1, "b"], grid[1, "bb"], grid[2, "b"], grid[3, "b"]);
    grid[1, "b"] = 0;
    printf("%d\n", grid[1, "b"]);
    stock["nails"].count = 40;
    stock["nails"].place = "shed";
    printf("%d %s %d\n", stock["nails"].count, stock["nails"].place, stock["screws"].count);
    self->seen["x"] = "yes";
    printf("%s %d\n", self->seen["x"], self->seen["y"] == NULL);
    exit(0);
}
