/* The kinds of fault, as ERROR has them in arg4. */

inline int DTRACEFLT_UNKNOWN = 0;
inline int DTRACEFLT_BADADDR = 1;
inline int DTRACEFLT_BADALIGN = 2;
inline int DTRACEFLT_ILLOP = 3;
inline int DTRACEFLT_DIVZERO = 4;
inline int DTRACEFLT_NOSCRATCH = 5;
inline int DTRACEFLT_KPRIV = 6;
inline int DTRACEFLT_UPRIV = 7;
inline int DTRACEFLT_TUPOFLOW = 8;
inline int DTRACEFLT_BADSTACK = 9;
inline int DTRACEFLT_BADSIZE = 10;
inline int DTRACEFLT_BADINDEX = 11;
inline int DTRACEFLT_OPTIMIZEDOUT = 20;
inline int DTRACEFLT_NOADDRESS = 21;
inline int DTRACEFLT_VECTORREGISTER = 22;
inline int DTRACEFLT_OTHERPROGRAM = 23;
inline int DTRACEFLT_NOINTEGER = 24;
