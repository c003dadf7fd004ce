/* predict.c: stride prediction, for indices that are affine in most bundles but not in all.
 *
 * For example, clamp(x, 0, n - 1) equals x away from the edges, and i % n counts up until a row
 * ends. For such a varying value, scalar code computes lane 0 in s<id>. It also computes h<id>,
 * which says whether the prediction holds: whether each other lane is s<id> + lane * stride.
 *
 * Where it holds, an access moves whole registers, and the vector form of the index is never
 * computed. For a BOOL, the prediction is that all lanes agree.
 */
#include "compiler/emit/simd/simd.h"

enum {
    MAX_DEPTH = 12,
    MAX_STRIDE = 1 << 16,
    MIN_BUNDLES_PER_PERIOD = 4 /* with a shorter constant period, too many predictions fail */
};

typedef struct prediction {
    bool exists;
    int64_t stride;
} prediction;

static const prediction none = {false, 0};

static prediction prediction_of(const quoin_simd *e, const quoin_ir_node *node) {
    quoin_shape shape = quoin_shape_of(e->shapes, node);
    if (shape.kind != QUOIN_SHAPE_VARYING)
        return (prediction){shape.stride >= 0 && shape.stride <= MAX_STRIDE, shape.stride};
    return (prediction){e->nodes[node->id].prediction_depth != 0,
                        e->nodes[node->id].predicted_stride};
}

static bool is_long_period(const quoin_simd *e, int64_t stride, uint64_t period) {
    return period / e->bundle.width / MIN_BUNDLES_PER_PERIOD >= (uint64_t)stride;
}

static bool is_min_or_max(const quoin_ir_node *node) {
    return node->op == QUOIN_OP_SMIN || node->op == QUOIN_OP_SMAX || node->op == QUOIN_OP_UMIN ||
           node->op == QUOIN_OP_UMAX;
}

/* Whether an affine operand gives an affine result, even where it wraps or is confined. */
static bool is_linear(const quoin_ir_node *node) {
    return node->op == QUOIN_OP_ADD || node->op == QUOIN_OP_SUB || node->op == QUOIN_OP_MUL ||
           node->op == QUOIN_OP_SHL || node->op == QUOIN_OP_TRUNC || node->op == QUOIN_OP_CONFINE;
}

/* Which operand has a stride, in an operation where just one does. */
static uint32_t ramp_operand(const quoin_simd *e, const quoin_ir_node *node) {
    return (quoin_ir_has(node, QUOIN_IR_COMMUTES) || quoin_ir_is(node, QUOIN_CLASS_COMPARISON)) &&
           prediction_of(e, node->operands[0]).stride == 0;
}

static prediction predict_binary(const quoin_simd *e, const quoin_ir_node *node) {
    uint32_t first = ramp_operand(e, node);
    const quoin_ir_node *right = node->operands[!first];
    int64_t x = prediction_of(e, node->operands[first]).stride, y = prediction_of(e, right).stride;
    bool is_constant = quoin_ir_is_const(right);
    uint64_t constant = right->immediate;
    if (node->op == QUOIN_OP_ADD || node->op == QUOIN_OP_SUB)
        return (prediction){true, node->op == QUOIN_OP_ADD ? x + y : x - y};
    if (y != 0 || node->has_short_rows)
        return none;
    if (x == 0)
        return (prediction){true, 0};
    switch (node->op) {
    case QUOIN_OP_MUL:
        return is_constant && constant <= MAX_STRIDE ? (prediction){true, x * (int64_t)constant}
                                                     : none;
    case QUOIN_OP_SHL:
        return is_constant && constant <= 16 ? (prediction){true, x << constant} : none;
    case QUOIN_OP_SMIN:
    case QUOIN_OP_SMAX:
    case QUOIN_OP_UMIN:
    case QUOIN_OP_UMAX:
    case QUOIN_OP_CONFINE: return (prediction){true, x};
    case QUOIN_OP_EQ:
    case QUOIN_OP_NE:
    case QUOIN_OP_SLT:
    case QUOIN_OP_SLE:
    case QUOIN_OP_ULT:
    case QUOIN_OP_ULE: return (prediction){true, 0};
    case QUOIN_OP_SDIV:
    case QUOIN_OP_UDIV: return (prediction){!is_constant || is_long_period(e, x, constant), 0};
    case QUOIN_OP_SREM:
    case QUOIN_OP_UREM: return (prediction){!is_constant || is_long_period(e, x, constant), x};
    case QUOIN_OP_AND:
        return (prediction){
            !is_constant || (!(constant & (constant + 1)) && is_long_period(e, x, constant + 1)),
            x};
    case QUOIN_OP_LSHR:
    case QUOIN_OP_ASHR:
        if (is_constant && constant <= 16 && x % (1 << constant) == 0)
            return (prediction){true, x >> constant};
        return (prediction){is_constant && is_long_period(e, x, UINT64_C(1) << (constant & 63)), 0};
    default: return none;
    }
}

static prediction predict_operation(const quoin_simd *e, const quoin_ir_node *node) {
    switch (node->op) {
    case QUOIN_OP_SEXT:
    case QUOIN_OP_ZEXT:
    case QUOIN_OP_NOT:
    case QUOIN_OP_TRUNC: return prediction_of(e, node->operands[0]);
    case QUOIN_OP_SELECT: {
        int64_t x = prediction_of(e, node->operands[1]).stride,
                y = prediction_of(e, node->operands[2]).stride;
        return (prediction){x == y || !x || !y, QUOIN_MAX(x, y)};
    }
    default:
        return quoin_ir_is(node, QUOIN_CLASSES_ALU) && node->operand_count == 2 &&
                       !quoin_ir_is_float(node->operands[0]->type)
                   ? predict_binary(e, node)
                   : none;
    }
}

void quoin_simd_find_prediction(quoin_simd *e, const quoin_ir_node *node) {
    if (quoin_simd_kind(e, node) != QUOIN_SHAPE_VARYING ||
        !(quoin_ir_is_integer(node->type) || node->type == QUOIN_IR_BOOL))
        return;
    uint8_t depth = 0;
    for (uint32_t i = 0; i < node->operand_count; i++) {
        bool is_bits = quoin_simd_kind(e, node->operands[i]) == QUOIN_SHAPE_BITS;
        if (!prediction_of(e, node->operands[i]).exists || (is_bits && node->type == QUOIN_IR_BOOL))
            return;
        if (!quoin_ir_is_const(node->operands[i]))
            depth = QUOIN_MAX(depth, e->nodes[node->operands[i]->id].prediction_depth);
    }
    prediction found = predict_operation(e, node);
    if (found.exists && found.stride >= 0 && found.stride <= MAX_STRIDE && depth < MAX_DEPTH) {
        e->nodes[node->id].prediction_depth = depth + 1;
        e->nodes[node->id].predicted_stride = (int32_t)found.stride;
    }
}

void quoin_simd_rely_on_prediction(quoin_simd *e, const quoin_ir_node *node) {
    if (quoin_ir_is_const(node) || !e->nodes[node->id].prediction_depth ||
        e->nodes[node->id].is_predicted)
        return;
    e->nodes[node->id].is_predicted = true;
    for (uint32_t i = 0; i < node->operand_count; i++)
        quoin_simd_rely_on_prediction(e, node->operands[i]);
}

/* ---- Writing ---- */

typedef struct written_prediction {
    const char *value, *holds;
} written_prediction;

static written_prediction write_select(quoin_simd *e, const quoin_ir_node *node) {
    const quoin_ir_node *condition = node->operands[0];
    const char *bits =
        quoin_simd_kind(e, condition) == QUOIN_SHAPE_BITS
            ? quoin_simd_bits(e, condition)
            : TEXT("(%s ? 0x%xu : 0)", quoin_simd_scalar(e, condition), quoin_simd_all_lanes(e));
    const char *a = quoin_simd_scalar(e, node->operands[1]);
    const char *b = quoin_simd_scalar(e, node->operands[2]);
    int64_t stride = e->nodes[node->id].predicted_stride;
    const char *all_a = prediction_of(e, node->operands[1]).stride == stride
                            ? TEXT("%s == 0x%xu", bits, quoin_simd_all_lanes(e))
                            : "0";
    const char *all_b =
        prediction_of(e, node->operands[2]).stride == stride ? TEXT("!%s", bits) : "0";
    return (written_prediction){TEXT("%s ? %s : %s", bits, a, b), TEXT("(%s || %s)", all_a, all_b)};
}

/* Gives lane 0's value, and the condition under which the prediction holds. Each condition also
 * requires that the lanes of x, from x to last, are not negative and do not wrap. */
static written_prediction write_operation(quoin_simd *e, const quoin_ir_node *node) {
    if (node->op == QUOIN_OP_SELECT)
        return write_select(e, node);
    uint32_t first = ramp_operand(e, node);
    const quoin_ir_node *ramp = node->operands[first];
    int64_t span = prediction_of(e, ramp).stride * (e->bundle.width - 1);
    written_prediction result = {quoin_simd_scalar_value(e, node), "1"};
    if ((span == 0 && !quoin_ir_is(node, QUOIN_CLASS_DIVISION)) || is_linear(node))
        return result;
    const char *type = quoin_simd_is_wide(ramp->type) ? "i64" : "i32";
    const char *x = quoin_simd_scalar(e, ramp), *last = TEXT("(%s + %" PRId64 "u)", x, span);
    const char *y = node->operand_count > 1 ? quoin_simd_scalar(e, node->operands[!first]) : "";
    const char *rule = "1";
    switch (node->op) {
    case QUOIN_OP_SMIN: rule = TEXT("(%s)%s <= (%s)%s", type, last, type, y); break;
    case QUOIN_OP_SMAX: rule = TEXT("(%s)%s >= (%s)%s", type, x, type, y); break;
    case QUOIN_OP_UMIN: rule = TEXT("%s <= %s", last, y); break;
    case QUOIN_OP_UMAX: rule = TEXT("%s >= %s", x, y); break;
    case QUOIN_OP_EQ:
    case QUOIN_OP_NE: rule = TEXT("%s - %s > %" PRId64 "u", y, x, span); break;
    case QUOIN_OP_SLT:
    case QUOIN_OP_SLE:
    case QUOIN_OP_ULT:
    case QUOIN_OP_ULE:
        /* All lanes give the same answer, unless y lies between two of them. */
        rule = TEXT("%s - %s - %d >= %" PRId64 "u", y, x,
                    (node->op == QUOIN_OP_SLT || node->op == QUOIN_OP_ULT) != first, span);
        break;
    case QUOIN_OP_AND:
        rule = TEXT("!(%s & (%s + 1)) && (%s & ~%s) == (%s & ~%s)", y, y, x, y, last, y);
        break;
    case QUOIN_OP_LSHR:
    case QUOIN_OP_ASHR:
        if (!e->nodes[node->id].predicted_stride)
            rule = TEXT("%s >> %s == %s >> %s", x, y, last, y);
        break;
    case QUOIN_OP_SDIV:
    case QUOIN_OP_UDIV:
    case QUOIN_OP_SREM:
    case QUOIN_OP_UREM:
        /* Lane 0 may be inactive, and then its divisor may be 0. */
        result.value =
            TEXT("%s %s (%s + !%s)", x,
                 node->op == QUOIN_OP_SREM || node->op == QUOIN_OP_UREM ? "%" : "/", y, y);
        rule =
            TEXT("(%s)%s > 0 && %s %% (%s + !%s) + %" PRId64 "u < %s", type, y, x, y, y, span, y);
        break;
    default: break;
    }
    if (is_min_or_max(node))
        result.value = x;
    result.holds = TEXT("(%s)(%s | %s) >= 0 && %s", type, x, last, rule);
    return result;
}

void quoin_simd_write_prediction(quoin_simd *e, const quoin_ir_node *node) {
    written_prediction result = write_operation(e, node);
    quoin_simd_define_scalar(e, node, result.value);
    for (uint32_t i = 0; i < node->operand_count; i++)
        if (quoin_simd_kind(e, node->operands[i]) == QUOIN_SHAPE_VARYING)
            result.holds = TEXT("h%u && %s", node->operands[i]->id, result.holds);
    LINE("int h%u = %s;", node->id, result.holds);
}
