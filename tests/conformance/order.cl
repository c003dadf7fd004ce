/* When C reads a struct, and when it stores an initializer. Where C leaves the order open, Quoin
 * goes from left to right. */

typedef struct {
    int count, items[3];
} tally;

typedef struct {
    tally first;
    int between;
    tally second;
} pair;

static tally *advanced(tally *t) {
    t->count = t->count * 3 + 1;
    t->items[1] += 10;
    return t;
}

static int advance_to_one(tally *t) {
    return advanced(t) == t;
}

static int digits(tally a, tally b) {
    a.count *= 100;
    return a.count + b.count;
}

static tally swapped(const tally *t) {
    return (tally){t->items[0], {t->count}};
}

/* Each of the values is one that both gcc and clang give. */
static void evaluate(int *out, int one) {
    int series[4] = {one, series[0] + 1, series[1] * 3, series[2] + series[0]};
    int unsized[] = {one + 1, unsized[0] * 2};
    int nested[2][2] = {{one, nested[0][0] + 4}, nested[0][1] * 2, nested[1][0] + 1};
    tally named = {.count = one + 6, .items[1] = named.count + 1, named.items[1] + 1};
    *out++ = series[3];
    *out++ = unsized[1];
    *out++ = nested[1][1];
    *out++ = named.items[2];

    tally t = {one, {0}};
    tally copies[2] = {*advanced(&t), *advanced(&t)};
    *out++ = copies[0].count;
    *out++ = copies[1].count;
    pair mixed = {t, advanced(&t)->count, mixed.first};
    *out++ = mixed.first.count;
    *out++ = mixed.second.count;
    pair designated = {.first = t, .second = *advanced(&t)};
    *out++ = designated.first.count;
    *out++ = (pair){t, advance_to_one(&t), t}.first.count;

    tally a = {one, {2, 3, 4}}, b, c;
    a = (tally){a.items[0], {a.count, 5}};
    a = swapped(&a);
    c = b = a;
    *out++ = c.count * 10 + c.items[0];
    *out++ = digits(b, c) + digits(b, c);
    *out++ = (one ? b : c).items[advance_to_one(&b)];

    int effects = 0;
    const int table[2] = {((void)effects++, 1), 2};
    *out++ = table[one] + effects;
    for (int trip = 0; trip < 2; trip++) {
        int again[3] = {trip + one, again[0] * 2};
        *out++ = again[1] + again[2];
        again[2] = 50;
    }
}

kernel void as_c_does(global int *out, int one) {
    int values[16];
    evaluate(values, one);
    for (int i = 0; i < 16; i++)
        out[i] = values[i];
}

kernel void left_to_right(global int *out, global tally *shared, int one) {
    tally t = {one}, u = {one, {1, 2, 3}};
    out[0] = digits(*advanced(&t), *advanced(&t));
    out[1] = digits(t = u, *advanced(&t));
    out[2] = (t = u).items[advance_to_one(&t)];
    out[3] = (one++, u).items[advance_to_one(&u)];
    out[4] = (1 ? u : t).items[advance_to_one(&u)];
    t = shared[0] = u;
    out[5] = t.count;
    int2 vectors[2] = {(int2)(one, 7), vectors[0].yx};
    out[6] = vectors[1].x;
}
