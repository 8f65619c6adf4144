struct name { char letters[8]; };
struct name names[int];
char *declared;

END /declared != NULL/ { printf("%s\n", stringof(declared)); }

BEGIN
{
    this->text = strjoin("lo", "cal");
    this->joined = (char *)strjoin("full ", "fathom");
    declared = strjoin("de", "clared");
    by_key[1] = (char *)strjoin("o", "ne");
    by_key[2] = pid ? (char *)strjoin("-t", "wo") + 1 : NULL;
    by_key[3] = (char *)"constant";
    self->local = (char *)this->text;
    self->passed = this->joined;
    names[0].letters[0] = 'x';
    array = names[0].letters;
    number = (uintptr_t)strjoin("num", "ber");
}

BEGIN
{
    this->text = strjoin("over", "written by something longer");
    printf("%s, %s\n", stringof(this->joined), stringof((char *)number));
    exit(0);
}

END
{
    this->text = strjoin("over", "written again");
    this->copy = by_key[2];
    self->passed++;
}

END
{
    printf("%s %s %s\n", stringof(by_key[1]), stringof(this->copy), stringof(by_key[3]));
    printf("%s, %s, %s\n", stringof(self->local), stringof(self->passed), stringof(array));
    by_key[1] = 0;
    printf("%d %d\n", by_key[1] == NULL, by_key[4] == NULL);
}

END { printf("not reached %s\n", stringof((char *)number)); }
END { *this->copy = 'T'; printf("not reached\n"); }
