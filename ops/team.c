#include "team.h"

enum { ELEMENTS = 16, CPU_TURNS = 8, GROUP_ITEMS = 128, MIN_SIZE = 4 };

quoin_team quoin_team_for(const quoin_op *op, size_t packs, size_t width, size_t largest) {
    if (op->on_cpu)
        return (quoin_team){QUOIN_SUB_GROUP, QUOIN_SUB_GROUP,
                            packs <= QUOIN_SUB_GROUP ? 1 : CPU_TURNS, width};
    /* Work-items with less to do each finish more evenly, while their teams are small. */
    size_t turns = width > 1 && packs <= 2 * quoin_least(largest, GROUP_ITEMS)
                       ? 2
                       : quoin_greatest(ELEMENTS / width, 2);
    /* Neighbours in a team use up each sector that they load. */
    size_t least = quoin_power_within(packs, 1, width > 1 ? MIN_SIZE : 2 * MIN_SIZE);
    size_t size = quoin_power_within(quoin_cover(packs, turns), least, largest);
    turns = quoin_power_within(quoin_cover(packs, size), 1, turns);
    return (quoin_team){size, size > QUOIN_SUB_GROUP ? size : GROUP_ITEMS, turns, width};
}

void quoin_team_define(const quoin_team *team, quoin_type input, quoin_op_kernel *kernel) {
    QUOIN_DEFINE(kernel, TEAM, team->size);
    QUOIN_DEFINE(kernel, ITEMS, team->items);
    QUOIN_DEFINE(kernel, TURNS, team->turns);
    quoin_op_define_pack(kernel, input, team->width);
}
