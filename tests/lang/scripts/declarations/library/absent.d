/* This one is left out, so its AREA does not clash. */
#pragma D depends_on provider no_such_provider

inline int AREA = 0;
