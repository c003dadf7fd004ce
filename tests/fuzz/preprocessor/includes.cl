#define NAME "conditions.cl"
#include NAME
#inc\
lude "macros.cl"
#include "conditions.cl"
#ifdef JOIN
#include <absent.cl>
#endif
