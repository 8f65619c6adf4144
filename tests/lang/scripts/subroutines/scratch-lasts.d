#pragma D option scratchsize=64

BEGIN { this->first = (int *)alloca(40); *this->first = 7; }
BEGIN { this->second = (int *)alloca(24); *this->second = 8; }
BEGIN { this->third = (int *)alloca(64); *this->third = 9; }
BEGIN { printf("%d %d %d\n", *this->first, *this->second, *this->third); }

/* Each clause can have all of scratchsize. What has to make room for that is a fault from then on. */
BEGIN { kept = (int *)alloca(64); *kept = 10; }
BEGIN { printf("%d\n", *kept); }
BEGIN { printf("not reached %d\n", *this->first); }
BEGIN { exit(0); }

END { this->first = (int *)alloca(64); *this->first = 11; printf("not reached %d\n", *kept); }
ERROR { printf("fault %d\n", arg4 == DTRACEFLT_BADADDR); }
