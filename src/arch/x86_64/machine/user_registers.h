/* What the checker knows of uregs[]. The processor's library/registers.d names the indexes. */
#pragma once

enum { USER_REGISTER_COUNT = 21 }; /* the words of struct pt_regs */

/* For messages. */
#define USER_REGISTER_EXAMPLE "R_RAX"
