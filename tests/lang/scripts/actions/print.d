enum rig { SLOOP = 1, KETCH };
struct sail { int area; };
struct boat { enum rig rig; int unused; int draught : 4; struct sail sails[3]; char name[4]; };

BEGIN
{
    this->boat = (struct boat *)alloca(sizeof(struct boat));
    this->boat->rig = KETCH;
    this->boat->draught = -2;
    this->boat->sails[1].area = 30;
    this->boat->name[0] = 'Q';
    print(this->boat);
    exit(0);
}
