#pragma D option nspec=2

BEGIN { kept = speculation(); lost = speculation(); }
BEGIN { speculate(kept); printf("kept, first\n"); }
BEGIN { speculate(lost); printf("lost\n"); }
BEGIN { speculate(kept); printf("kept, second\n"); }
BEGIN { discard(lost); }
BEGIN { commit(kept); }
BEGIN { exit(0); }
