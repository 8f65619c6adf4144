#pragma D option scratchsize=64

BEGIN { wanted = 65; this->p = alloca(wanted); printf("not reached\n"); }
ERROR { printf("%d\n", arg4 == DTRACEFLT_NOSCRATCH); exit(0); }
