/* Gotos, and cases at any depth. Each function runs with another argument in each work-item. */
#include "claims.cl"

int out_of_loops(int wanted) {
    int i, j;
    for (i = 0; i < 3; i++)
        for (j = 0; j < 3; j++)
            if (i * j == wanted)
                goto found;
    return -1;
found:
    return 10 * i + j;
}

int unwinding(int step) {
    int undone = 0;
    if (step == 0)
        goto none;
    if (step == 1)
        goto first;
    undone += 100;
first:
    undone += 10;
none:
    return undone + 1;
}

int into_a_loop(int n) {
    int sum = 0;
    if (n & 1)
        goto middle;
    while (n < 4) {
        sum += 100;
    middle:
        sum += n++;
    }
    return sum;
}

int between_branches(int n) {
    int path = 0;
    if (n) {
    up:
        path = path * 10 + 1;
        if (path < 100 * n)
            goto down;
    } else {
    down:
        path = path * 10 + 2;
        if (path < 1000)
            goto up;
    }
    return path;
}

/* A variable lives from the start of its block, wherever it is declared. */
int past_declarations(int n) {
    int *kept = 0, trips = 0;
    goto later;
again:
    if (++trips > n)
        return *kept;
    goto later;
    int cells[4], count = 7;
later:
    count = trips ? count + 1 : 20;
    cells[n] = trips ? cells[n] + count : 1;
    kept = &cells[n];
    goto again;
}

int into_a_switch(int n) {
    int sum = 0;
    if (n == 2)
        goto inside;
    switch (n) {
    before:
        sum += 1000;
    case 0:
        sum += 1;
    inside:
        sum += 10;
    case 5: sum += 100; break;
    default: goto before;
    }
    return sum;
}

int cases_in_a_loop(int n) {
    int i = 0, sum = 0;
    switch (n) {
    case 0:
        for (; i < 3; i++) {
            sum += 10;
        case 1:
            if (i == 1)
                continue;
            else
            default:
                sum++;
        }
    }
    return sum;
}

typedef struct {
    int state, at;
} coroutine;

#define YIELD(number, value) \
    do {                     \
        c->state = number;   \
        result = value;      \
        goto leave;          \
    case number:;            \
    } while (0)

int resume(coroutine *c, int limit) {
    int result;
    switch (c->state) {
    case 0:
        for (c->at = 0; c->at < limit; c->at++)
            YIELD(1, c->at + 1);
        for (;;)
            YIELD(2, 9);
    }
leave:
    return result;
}

#define HALF_OR(x, label)   \
    ({                      \
        __label__ even;     \
        int whole = (x);    \
        if (whole % 2 == 0) \
            goto even;      \
        goto label;         \
    even:                   \
        whole / 2;          \
    })

int out_of_expressions(int n) {
    return n + HALF_OR(n, odd) + HALF_OR(n + 8, odd);
odd:
    return -1;
}

/* Work-items part and meet again, between barriers that a uniform goto repeats. */
int around_barriers(local int *shared, int one) {
    int id = get_local_id(0), value = id, round = 0;
next:
    if (value & 1)
        goto offer;
twice:
    value += 4;
    if (value < 5 * id)
        goto twice;
offer:
    shared[id] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = shared[(id + 1) % 3];
    if (++round > one)
        goto done;
    barrier(CLK_LOCAL_MEM_FENCE);
    goto next;
done:
    return value;
}

/* Code that stands out of line runs before the barrier that it leads back to. */
int out_of_line(local int *shared, int one) {
    int id = get_local_id(0), value = id + 1, round = 0;
    goto start;
early:
    value *= 10;
    goto offer;
start:
    if (id == 0)
        goto early;
    if (id == one) {
        goto late;
    fixed:
        value++;
    }
offer:
    barrier(CLK_LOCAL_MEM_FENCE);
    shared[id] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = shared[(id + 1) % 3];
    if (round++ < one)
        goto start;
    return value;
late:
    value += 100;
    goto fixed;
}

/* The variable that ends this loop is declared before it, but lives only inside. */
int until_flag(global int *p) {
    int done;
    for (;;) {
        done = 0;
        if (++p[0] > 2) {
            p[1] = p[0];
            done = 1;
        }
        if (done)
            goto out;
    }
out:
    return p[1];
}

#define BY_ITEM(a, b, c) (n == 0 ? a : n == 1 ? b : c)

kernel void jumps(global int *reports, global int *scratch, int one) {
    local int shared[3];
    int report[1] = {0}, n = get_global_id(0);
    CLAIM(out_of_loops(n + 2) == BY_ITEM(12, -1, 22));
    CLAIM(unwinding(n) == BY_ITEM(1, 11, 111));
    CLAIM(into_a_loop(n) == BY_ITEM(406, 206, 205));
    CLAIM(between_branches(n) == BY_ITEM(21, 121, 1212));
    CLAIM(past_declarations(n) == BY_ITEM(1, 22, 44));
    CLAIM(into_a_switch(n) == BY_ITEM(111, 1111, 110));
    CLAIM(cases_in_a_loop(n) == BY_ITEM(32, 22, 22));
    CLAIM(until_flag(scratch + 8 * n) == 3);
    coroutine c = {0};
    int yielded = 0;
    for (int i = 0; i < 3 * one; i++)
        yielded = yielded * 10 + resume(&c, n);
    CLAIM(yielded == BY_ITEM(999, 199, 129));
    CLAIM(out_of_expressions(n) == BY_ITEM(4, -1, 8));
    int exchanged = around_barriers(shared, one);
    CLAIM(exchanged == BY_ITEM(14, 12, 1));
    exchanged = out_of_line(shared, one);
    CLAIM(exchanged == BY_ITEM(104, 10, 1030));
    reports[n] = *report;
}
