#pragma D option specsize=128

BEGIN { s = speculation(); }
BEGIN { speculate(s); tracemem(alloca(200), 200); }
BEGIN { commit(s); }
BEGIN { exit(0); }
