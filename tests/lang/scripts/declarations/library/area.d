#pragma D depends_on library width.d
#pragma D depends_on provider dtrace

inline int AREA = WIDTH * WIDTH;
