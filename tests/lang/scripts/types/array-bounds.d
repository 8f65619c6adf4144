int slots[4];

BEGIN
{
    beyond = 4;
    slots[beyond] = 1;
    printf("not reached\n");
}

BEGIN { exit(0); }
