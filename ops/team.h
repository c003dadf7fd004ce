/* team.h: how a group's work-items share out rows. kernels/ops/base.cl explains the words. */
#ifndef QUOIN_OPS_TEAM_H
#define QUOIN_OPS_TEAM_H

#include "op.h"

typedef struct quoin_team {
    size_t size, items, turns, width;
} quoin_team;

/* The widest packs that suit the device. The CPU's lanes are its vector, so there it is 1. */
static inline size_t quoin_widest_pack(const quoin_op *op) {
    return op->on_cpu ? 1 : 16;
}

/* The smallest team, of at most `largest`, that loads a row of so many packs at once, with enough
 * in flight. If it cannot, the largest. */
quoin_team quoin_team_for(const quoin_op *op, size_t packs, size_t width, size_t largest);

/* The packs that a team loads at once. */
static inline size_t quoin_team_piece(const quoin_team *team) {
    return team->size * team->turns;
}

static inline size_t quoin_team_groups(const quoin_team *team, size_t rows) {
    return quoin_cover(rows, team->items / team->size);
}

/* Defines TEAM, ITEMS, TURNS and the packs of an input. */
void quoin_team_define(const quoin_team *team, quoin_type input, quoin_op_kernel *kernel);

#endif
