/* normalize.cl: softmax, or with -D LAYER_NORM=1 layer norm, along rows.
 *
 * A team keeps a *piece* of a row in registers. It finds the piece's centre (the maximum, or the
 * mean), then its spread about that centre (the sum of exponentials, or of squares), and scales it.
 * So a row of one piece is read once. A longer row is read twice: once to merge the summaries of its
 * pieces, and once to scale them.
 *
 *   T, ACC      the type of the tensors, and of the arithmetic
 *   PARAMETER   the type of the weight and the bias; HAS_WEIGHT and HAS_BIAS say which there are */
#include "base.cl"

#define PIECE (TEAM * TURNS) /* packs */

typedef struct {
    ACC centre, spread;
} summary;

/* One row, of n packs. */
typedef struct {
    global T *y;
    const global T *x;
    const global PARAMETER *weight, *bias;
    INDEX n;
    ACC epsilon;
} row;

typedef ACC team_parts[2 + LAYER_NORM][ITEMS / LANES];

DEFINE_TEAM_REDUCTION(team_sum, ACC, ADD, sub_group_shuffle_xor)
DEFINE_TEAM_REDUCTION(team_max, ACC, fmax, sub_group_shuffle_xor)

INDEX pack_of(INDEX first, uint turn) {
    return first + turn * TEAM + (uint)get_local_id(0) % TEAM;
}

/* The elements in a stretch of so many packs, which may reach past the row's end. */
ACC count_of(row r, INDEX first, INDEX packs) {
    return (ACC)min(sub_sat(r.n, first), packs) * WIDTH;
}

/* Each kind defines:
 *   FILLER      what lies past the row's end
 *   centre_of   the team's centre, from each work-item's and its number of elements
 *   centred     an element, relative to the centre
 *   spread_of   what that adds to the spread
 *   moved       the spread of so many elements about another centre
 *   scale_of    what the centred elements are multiplied by */
#if LAYER_NORM
#define FILLER 0
#define GATHER ADD

ACC centre_of(ACC sum, ACC count, local ACC *parts) {
    return team_sum(sum, parts) / count;
}

ACC centred(ACC x, ACC centre) {
    return x - centre;
}

ACC spread_of(ACC v) {
    return v * v;
}

ACC moved(summary s, ACC count, ACC centre) {
    return s.spread + count * spread_of(s.centre - centre);
}

ACC scale_of(row r, summary s) {
    return rsqrt(s.spread / ((ACC)r.n * WIDTH) + r.epsilon);
}
#else
#define FILLER (-INFINITY)
#define GATHER fmax

/* Finite, so that a piece of nothing but -infinity has a spread of 0, and not NaN. */
ACC centre_of(ACC greatest, ACC count, local ACC *parts) {
    return fmax(team_max(greatest, parts), -nextafter((ACC)INFINITY, (ACC)0));
}

ACC centred(ACC x, ACC centre) {
    return exp(x - centre);
}

ACC spread_of(ACC v) {
    return v;
}

ACC moved(summary s, ACC count, ACC centre) {
    return s.spread * exp(s.centre - centre);
}

ACC scale_of(row r, summary s) {
    return 1 / s.spread;
}
#endif

void load_piece(ACC v[TURNS][WIDTH], row r, INDEX first) {
    HELD(T) loaded[TURNS];
    EACH(t, TURNS) {
        loaded[t] = JOIN(as_, HELD(T))((PACK(T))(T)FILLER);
        if (pack_of(first, t) < r.n)
            loaded[t] = FETCH(T, r.x, pack_of(first, t));
    }
    EACH(t, TURNS) EACH(w, WIDTH) v[t][w] = UNPACKED(T, loaded[t], w);
}

void centre_piece(ACC v[TURNS][WIDTH], ACC centre) {
    EACH(t, TURNS) EACH(w, WIDTH) v[t][w] = centred(v[t][w], centre);
}

/* Where a mean is over 32 deviations from 0, the rounding of its sum would show in the results. What
 * it has missed is the mean of the centred piece, so that is taken out too. */
summary recentre_piece(ACC v[TURNS][WIDTH], row r, INDEX first, summary s, local ACC *parts) {
    ACC count = count_of(r, first, PIECE), missed = 0;
    bool is_far = s.centre * s.centre * count > 32 * 32 * s.spread;
    if (!sub_group_any(is_far))
        return s;
    EACH(t, TURNS) EACH(w, WIDTH) missed += is_far && pack_of(first, t) < r.n ? v[t][w] : 0;
    missed = centre_of(missed, count, parts);
    centre_piece(v, missed);
    return (summary){s.centre + missed, fdim(s.spread, count * missed * missed)};
}

/* Leaves the piece centred. */
summary summarize_piece(ACC v[TURNS][WIDTH], row r, INDEX first, local team_parts parts) {
    ACC gathered = FILLER, spread = 0;
    EACH(t, TURNS) {
        ACC pack = v[t][0];
        EACH(w, WIDTH - 1) pack = GATHER(pack, v[t][w + 1]);
        gathered = GATHER(gathered, pack);
    }
    ACC centre = centre_of(gathered, count_of(r, first, PIECE), parts[0]);
    centre_piece(v, centre);
    EACH(t, TURNS) {
        ACC pack = spread_of(v[t][0]);
        EACH(w, WIDTH - 1) pack += spread_of(v[t][w + 1]);
        spread += !LAYER_NORM || pack_of(first, t) < r.n ? pack : 0;
    }
    summary s = {centre, team_sum(spread, parts[1])};
#if LAYER_NORM
    s = recentre_piece(v, r, first, s, parts[2]);
#endif
    return s;
}

/* Of the pieces from `begin` up to `end`, which are at least one. */
summary summarize_span(row r, INDEX begin, INDEX end, local team_parts parts) {
    summary all = {FILLER, 0};
    for (INDEX first = begin; first < end; first += PIECE) {
        ACC v[TURNS][WIDTH], before = (ACC)(first - begin) * WIDTH, count = count_of(r, first, PIECE);
        load_piece(v, r, first);
        summary piece = summarize_piece(v, r, first, parts);
        ACC centre = LAYER_NORM ? all.centre + (piece.centre - all.centre) * (count / (before + count))
                                : fmax(all.centre, piece.centre);
        all = first == begin
                  ? piece
                  : (summary){centre, moved(all, before, centre) + moved(piece, count, centre)};
    }
    return all;
}

void store_piece(row r, INDEX first, ACC v[TURNS][WIDTH], summary s) {
    ACC scale = scale_of(r, s);
    EACH(t, TURNS) {
        INDEX at = pack_of(first, t);
        if (at < r.n) {
            PACK(T) pack;
            PACK(PARAMETER) weight = HAS_WEIGHT ? LOAD(PARAMETER, r.weight, at) : (PACK(PARAMETER))1;
            PACK(PARAMETER) bias = HAS_BIAS ? LOAD(PARAMETER, r.bias, at) : (PACK(PARAMETER))0;
            EACH(w, WIDTH) {
                ACC weighed = v[t][w] * scale * (ACC)ELEMENT(weight, w);
                ELEMENT(pack, w) = (T)(HAS_BIAS ? weighed + (ACC)ELEMENT(bias, w) : weighed);
            }
            STORE(T, r.y, at) = pack;
        }
    }
}

void normalize_piece(row r, local team_parts parts) {
    ACC v[TURNS][WIDTH];
    load_piece(v, r, 0);
    store_piece(r, 0, v, summarize_piece(v, r, 0, parts));
}

/* One team takes a row of any length. */
void normalize_alone(row r, local team_parts parts) {
    if (r.n <= PIECE) {
        normalize_piece(r, parts);
        return;
    }
    summary all = summarize_span(r, 0, r.n, parts);
    for (INDEX first = 0; first < r.n; first += PIECE) {
        ACC v[TURNS][WIDTH];
        load_piece(v, r, first);
        centre_piece(v, all.centre);
        store_piece(r, first, v, all);
    }
}

#ifndef FUNCTIONS_ONLY
enum { X, Y };

/* For rows of one piece. */
OP_KERNEL void normalize_rows(global T *y, const global T *x, const global PARAMETER *weight,
                              const global PARAMETER *bias, axes others, ulong rows, INDEX n,
                              ACC epsilon) {
    local team_parts parts;
    size_t own = get_global_id(0) / TEAM, i = min(own, rows - 1);
    row r = {y + locate(others, i, Y), x + locate(others, i, X), weight, bias,
             TEAM == ITEMS || own < rows ? n : 0, epsilon};
    normalize_piece(r, parts);
}

/* For longer rows. A group summarizes one span of whole pieces. A row has at most ITEMS spans. */
OP_KERNEL void summarize_spans(global summary *summaries, const global T *x, axes others, INDEX n,
                               INDEX span, uint spans) {
    local team_parts parts;
    uint group = get_group_id(0);
    row r = {.x = x + locate(others, group / spans, X), .n = n};
    INDEX begin = group % spans * span;
    summary own = summarize_span(r, begin, min(begin + span, n), parts);
    if (get_local_id(0) == 0)
        summaries[group] = own;
}

/* A group scales one piece. They start from the end, which the cache is likeliest to hold. */
OP_KERNEL void scale_pieces(global T *y, const global T *x, const global PARAMETER *weight,
                            const global PARAMETER *bias, const global summary *summaries,
                            axes others, INDEX n, INDEX span, uint spans, ACC epsilon) {
    local team_parts parts;
    uint group = get_num_groups(0) - 1 - get_group_id(0), item = get_local_id(0);
    uint pieces = (n + PIECE - 1) / PIECE, i = group / pieces;
    row r = {y + locate(others, i, Y), x + locate(others, i, X), weight, bias, n, epsilon};
    INDEX first = (INDEX)(group % pieces) * PIECE;
    ACC v[TURNS][WIDTH];
    summary own = {FILLER, 0}, all;
    if (item < spans)
        own = summaries[(size_t)i * spans + item];
    load_piece(v, r, first);

    ACC count = item < spans ? count_of(r, item * span, span) : 0;
#if LAYER_NORM
    ACC near = summaries[(size_t)i * spans].centre; /* means that are far from 0 sum badly */
    all.centre = near + centre_of((own.centre - near) * count, (ACC)n * WIDTH, parts[0]);
#else
    all.centre = centre_of(own.centre, 0, parts[0]);
#endif
    all.spread = team_sum(item < spans ? moved(own, count, all.centre) : 0, parts[1]);
    centre_piece(v, all.centre);
    store_piece(r, first, v, all);
}
#endif
