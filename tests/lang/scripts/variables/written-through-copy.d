self char kept[8];
this char local[8];

BEGIN { self->kept[0] = 'a'; bcopy("xy", this->local, 3); }
BEGIN { bcopy("xy", self->kept, 3); printf("not reached\n"); }
BEGIN { *self->kept = 'b'; printf("not reached\n"); }
BEGIN { printf("%c %s\n", *self->kept, stringof(this->local)); exit(0); }
