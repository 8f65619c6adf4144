/* flags: -C */
#define TEN \
    10
#include <limits.h>
BEGIN { trace(TEN + unknown_name); }
