struct who { int id; string name; } key;
self struct who other;
int seen[struct who];

BEGIN
{
    key.name = "a longer one";
    key.name = "a";
    seen[key] = 7;
    self->other.name = strjoin("something else", "");
    self->other.name = "a";
    key.name = NULL;
    printf("%d %d %d\n", seen[self->other], seen[key], key.name == NULL);
    exit(0);
}
