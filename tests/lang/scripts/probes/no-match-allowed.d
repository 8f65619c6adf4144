#pragma D option zdefs
#pragma D option cleanrate=101hz

syscall::no_such_call:entry { printf("wrong\n"); }
BEGIN { printf("ran\n"); exit(0); }
