#pragma D option printsize=4

struct pair { int first; int second; };

BEGIN
{
    this->pair = (struct pair *)alloca(sizeof(struct pair));
    this->pair->first = 1;
    this->pair->second = 2;
    print(this->pair);
    setopt("printsize", "8");
    print(this->pair);
    exit(0);
}
