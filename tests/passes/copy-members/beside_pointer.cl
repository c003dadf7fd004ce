// s holds a pointer, so mix is lent a copy of the member that it uses.
// after only
#define FOUR(x) x x x x
typedef struct { global uint *out; uint state; } context;
void step(uint *p) { *p = (*p ^ *p >> 7) * *p + 1; }
void four(uint *p) { FOUR(step(p);) }
void sixteen(uint *p) { FOUR(four(p);) }
void mix(uint *p) { FOUR(sixteen(p);) }
kernel void k(global uint *out) {
    context s = {out, 1};
    uint never = 0;
    if (never) { FOUR(FOUR(mix(&s.state);)) }
    mix(&s.state);
    *s.out = s.state;
}
