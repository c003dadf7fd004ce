/* scan.cl: running sums, products, minima and maxima. -D EXCLUSIVE=1 leaves out each element's own.
 *
 * A long row is cut into pieces, one for a group. A launch scans one *wave* of pieces, and reduces
 * each piece of the next wave. That leaves the next wave in the cache, so x comes from memory once.
 * So no group waits for another. Results repeat exactly. For each row, totals[0] combines all
 * earlier waves, and totals[1 + g] is this wave's piece g. On CUDA, scan_in_one_launch runs all the
 * waves at once instead, and there groups do wait. */
#include "combine.cl"

#define RUN (TEAM < LANES ? TEAM : LANES) /* work-items that scan together, with no barrier */
#define PIECE (TEAM * TURNS)              /* packs */

DEFINE_TEAM_REDUCTION(team_combine, ACC, combine, sub_group_shuffle_xor)

/* Each sub-group has a stretch of the piece to itself. */
INDEX pack_of(INDEX piece, uint turn) {
    uint member = get_local_id(0) % TEAM;
    return piece * PIECE + ((member / RUN * TURNS + turn) * RUN + member % RUN);
}

void load_piece(ACC v[TURNS][WIDTH], const global T *x, INDEX piece, INDEX n) {
    HELD(T) loaded[TURNS] = {};
    EACH(t, TURNS) if (pack_of(piece, t) < n) loaded[t] = FETCH(T, x, pack_of(piece, t));
    EACH(t, TURNS) EACH(w, WIDTH)
        v[t][w] = pack_of(piece, t) < n ? (ACC)UNPACKED(T, loaded[t], w) : IDENTITY;
}

void store_piece(global OUT *y, INDEX piece, INDEX n, ACC before, ACC v[TURNS][WIDTH]) {
    EACH(t, TURNS) {
        PACK(OUT) pack;
        EACH(w, WIDTH) ELEMENT(pack, w) = (OUT)combine(before, v[t][w]);
        if (pack_of(piece, t) < n)
            STORE(OUT, y, pack_of(piece, t)) = pack;
    }
}

/* Scans the stretch of RUN work-items in place, and gives them its total. */
ACC scan_stretch(ACC v[TURNS][WIDTH]) {
    uint lane = get_local_id(0) % LANES, member = lane % RUN;
    ACC total = IDENTITY;
    EACH(t, TURNS) {
        ACC through = IDENTITY;
        EACH(w, WIDTH) {
            ACC earlier = through;
            through = w ? combine(earlier, v[t][w]) : v[t][w];
            v[t][w] = EXCLUSIVE ? earlier : through;
        }
        EACH(bit, 5) if (1u << bit < RUN) {
            ACC other = sub_group_shuffle_up(through, 1u << bit);
            through = member >= 1u << bit ? combine(other, through) : through;
        }
        ACC before = sub_group_shuffle_up(through, 1);
        before = member ? combine(total, before) : total;
        EACH(w, WIDTH) v[t][w] = combine(before, v[t][w]);
        total = combine(total, sub_group_shuffle(through, RUN == LANES ? LANES - 1 : lane | (RUN - 1)));
    }
    return total;
}

void store_total(global ACC *totals, ACC v[TURNS][WIDTH], local ACC *parts) {
    ACC total = IDENTITY;
    EACH(t, TURNS) EACH(w, WIDTH) total = combine(total, v[t][w]);
    total = team_combine(total, parts);
    if (get_local_id(0) == 0)
        totals[1 + get_group_id(0)] = total;
}

/* Prepares the totals of the first wave. */
void begin_waves(global ACC *totals, const global T *x, INDEX n, local ACC *parts) {
    ACC v[TURNS][WIDTH];
    load_piece(v, x, get_group_id(0), n);
    store_total(totals, v, parts);
    if (get_global_id(0) == 0)
        totals[0] = IDENTITY;
}

/* Given each work-item's part of what precedes the piece, returns all that precedes its sub-group's
 * stretch. `earlier` gets what precedes the piece. */
ACC find_start(ACC *earlier, local ACC parts[2][ITEMS / LANES]) {
    ACC within = IDENTITY;
    *earlier = team_combine(*earlier, parts[1]); /* its barrier also publishes the stretches */
    EACH(i, ITEMS / LANES - 1) if (i < get_local_id(0) / LANES) within = combine(within, parts[0][i]);
    return combine(*earlier, within);
}

void scan_stretches(ACC v[TURNS][WIDTH], local ACC *stretches) {
    ACC total = scan_stretch(v);
    if (get_local_id(0) % LANES == 0)
        stretches[get_local_id(0) / LANES] = total;
}

void scan_wave(global OUT *y, global ACC *next_totals, const global T *x, const global ACC *totals,
               INDEX n, INDEX first_piece, local ACC parts[3][ITEMS / LANES]) {
    uint group = get_group_id(0), groups = get_num_groups(0), item = get_local_id(0);
    ACC v[TURNS][WIDTH], next[TURNS][WIDTH], earlier = IDENTITY;
    load_piece(v, x, first_piece + group, n);
    load_piece(next, x, first_piece + group + groups, n);
    for (uint i = item; i <= group; i += ITEMS)
        earlier = combine(earlier, totals[i]);
    scan_stretches(v, parts[0]);
    store_piece(y, first_piece + group, n, find_start(&earlier, parts), v);
    if (group == groups - 1 && item == 0)
        next_totals[0] = combine(earlier, totals[groups]);
    store_total(next_totals, next, parts[2]);
}

#ifndef FUNCTIONS_ONLY
enum { X, Y };

/* The groups along y are the rows, of n packs each. */
OP_KERNEL void scan_first_totals(global ACC *totals, const global T *x, axes others, INDEX n) {
    local ACC parts[ITEMS / LANES];
    size_t row = get_group_id(1);
    begin_waves(totals + row * (1 + get_num_groups(0)), x + locate(others, row, X), n, parts);
}

OP_KERNEL void scan_in_waves(global OUT *y, global ACC *next_totals, const global T *x,
                             const global ACC *totals, axes others, INDEX n, INDEX first_piece) {
    local ACC parts[3][ITEMS / LANES];
    size_t row = get_group_id(1), own = row * (1 + get_num_groups(0));
    scan_wave(y + locate(others, row, Y), next_totals + own, x + locate(others, row, X),
              totals + own, n, first_piece, parts);
}

#ifdef IN_ONE_LAUNCH
/* CUDA promises that a group which has started goes on running. So there a group may wait for those
 * that took their pieces before it, and all the waves run in one launch. A wave has ITEMS totals. Each
 * starts as zeros, and is published as one word: its 32 bits, under a bit that says it is there. */
void publish(volatile global ulong *slot, ACC total) {
    *slot = upsample(1u, as_uint(total));
}

ACC await(volatile global ulong *slot) {
    ulong word;
    do
        word = *slot;
    while (!word);
    return JOIN(as_, ACC)((uint)word);
}

OP_KERNEL void scan_in_one_launch(global OUT *y, global ulong *slots, const global T *x, axes others,
                                  INDEX n, uint pieces) {
    local ACC parts[2][ITEMS / LANES];
    uint item = get_local_id(0), ticket = item == 0 ? atomic_inc((global uint *)slots) : 0;
    ticket = min(work_group_broadcast(ticket, 0), (uint)get_num_groups(0) - 1);
    uint row = ticket / pieces, piece = ticket % pieces, member = piece % (ITEMS - 1);
    uint waves = pieces / (ITEMS - 1) + 1;
    global ulong *totals = slots + 1 + ((size_t)row * waves + piece / (ITEMS - 1)) * ITEMS;

    ACC v[TURNS][WIDTH], own = IDENTITY, earlier = IDENTITY;
    load_piece(v, x + locate(others, row, X), piece, n);
    scan_stretches(v, parts[0]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == ITEMS - 1) {
        EACH(i, ITEMS / LANES) own = combine(own, parts[0][i]);
        publish(&totals[1 + member], own);
    }
    if (item <= member && (item > 0 || piece > member))
        earlier = await(&totals[item]);
    ACC start = find_start(&earlier, parts);
    if (member == ITEMS - 2 && item == ITEMS - 1)
        publish(&totals[ITEMS], combine(earlier, own));
    store_piece(y + locate(others, row, Y), piece, n, start, v);
}
#endif

/* For rows that are many or short. A team of at most one sub-group goes along each. */
OP_KERNEL void scan_rows(global OUT *y, const global T *x, axes others, ulong rows, INDEX n) {
    size_t own = get_global_id(0) / TEAM, row = min(own, rows - 1);
    INDEX length = own < rows ? n : 0;
    ACC before = IDENTITY;
    for (INDEX piece = 0; piece < (n + PIECE - 1) / PIECE; piece++) {
        ACC v[TURNS][WIDTH];
        load_piece(v, x + locate(others, row, X), piece, length);
        ACC total = scan_stretch(v);
        store_piece(y + locate(others, row, Y), piece, length, before, v);
        before = combine(before, total);
    }
}

/* For an axis that does not run along memory. A work-item goes down each column. */
OP_KERNEL void scan_columns(global OUT *y, const global T *x, axes others, ulong columns, INDEX n,
                            ulong y_step, ulong x_step) {
    if (get_global_id(0) >= columns)
        return;
    x += locate(others, get_global_id(0), X);
    y += locate(others, get_global_id(0), Y);
    ACC before = IDENTITY;
    for (INDEX first = 0; first < n; first += TURNS) {
        T loaded[TURNS] = {};
        EACH(t, TURNS) if (first + t < n) loaded[t] = x[(first + t) * x_step];
        EACH(t, TURNS) if (first + t < n) {
            ACC through = combine(before, (ACC)loaded[t]);
            y[(first + t) * y_step] = (OUT)(EXCLUSIVE ? before : through);
            before = through;
        }
    }
}
#endif
