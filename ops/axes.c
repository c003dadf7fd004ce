#include "axes.h"

static bool continues(const quoin_axis *slower, const quoin_axis *faster) {
    for (size_t i = 0; i < QUOIN_AXIS_OPERANDS; i++)
        if (slower->strides[i] != faster->strides[i] * faster->extent)
            return false;
    return true;
}

static void insert(quoin_axes *axes, quoin_axis axis, quoin_axis_order order) {
    size_t place = axes->rank++;
    while (order == QUOIN_ORDER_OF_MEMORY && place &&
           axes->at[place - 1].strides[0] > axis.strides[0]) {
        axes->at[place] = axes->at[place - 1];
        place--;
    }
    axes->at[place] = axis;
}

quoin_axes quoin_axes_merge(const quoin_operand *const *operands, size_t rank,
                            quoin_axis_order order) {
    quoin_axes axes; /* too large to clear for every launch */
    axes.rank = 0;
    axes.at[0] = (quoin_axis){.extent = 1};
    while (rank--) {
        quoin_axis axis = {.extent = operands[0]->shape[rank]};
        for (size_t i = 0; operands[i]; i++)
            axis.strides[i] = operands[i]->strides[rank];
        if (axis.extent != 1)
            insert(&axes, axis, order);
    }
    size_t last = 0;
    for (size_t i = 1; i < axes.rank; i++) {
        if (continues(&axes.at[i], &axes.at[last]))
            axes.at[last].extent *= axes.at[i].extent;
        else
            axes.at[++last] = axes.at[i];
    }
    axes.rank = last + 1;
    return axes;
}

quoin_axis quoin_axes_take(quoin_axes *axes, size_t index) {
    quoin_axis taken = axes->at[index];
    for (axes->rank--; index < axes->rank; index++)
        axes->at[index] = axes->at[index + 1];
    if (!axes->rank)
        axes->at[axes->rank++] = (quoin_axis){.extent = 1};
    return taken;
}

quoin_operand quoin_axes_operand(const quoin_axes *axes, quoin_operand x, size_t which) {
    x.rank = axes->rank;
    for (size_t i = 0; i < axes->rank; i++) {
        x.shape[x.rank - 1 - i] = axes->at[i].extent;
        x.strides[x.rank - 1 - i] = axes->at[i].strides[which];
    }
    return x;
}

size_t quoin_axes_count(const quoin_axes *axes) {
    size_t count = 1;
    for (size_t i = 0; i < axes->rank; i++)
        count *= axes->at[i].extent;
    return count;
}
