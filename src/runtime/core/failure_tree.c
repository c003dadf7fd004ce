/* An AVL tree that is edited by splitting it at a byte and joining the parts again, each in
 * O(log n). Its height, and so the depth of every recursion here, is under 1.45 log2 n.
 *
 * To paint a range is to split out the subtree of its pieces. If none of them outranks the new
 * failure, they are freed, which their making has paid for. Otherwise the failure is left pending
 * at the subtree's root, and is handed down a level whenever an edit passes through. So an old,
 * wide failure goes under any number of newer ones without visiting them.
 */
#include "runtime/core/failure_tree.h"

#include "base/alloc.h"
#include "base/assert.h"

/* Zeroed, it is the value of a gap, and outranks nothing. */
typedef struct value {
    uint64_t sequence;
    quoin_failure *failure;
} value;

enum { LOW, HIGH };

typedef struct quoin_failure_node {
    size_t begin;
    value own;     /* retained */
    value pending; /* retained; applied to this node, but not yet to those below it */
    struct quoin_failure_node *children[2];
    /* Of the subtree: */
    uint64_t newest; /* the highest sequence number */
    size_t count;
    int height;
} node;

/* ---- Values ---- */

static value winner(value earlier, value later) {
    return later.failure && later.sequence >= earlier.sequence ? later : earlier;
}

static void assign(value *to, value from) {
    quoin_failure_retain(from.failure);
    quoin_failure_release(to->failure);
    *to = from;
}

static void apply(node *tree, value later) {
    if (!tree || !later.failure)
        return;
    assign(&tree->own, winner(tree->own, later));
    assign(&tree->pending, winner(tree->pending, later));
    tree->newest = QUOIN_MAX(tree->newest, later.sequence);
}

/* Must come before any change to the node's children. */
static void hand_down(node *tree) {
    apply(tree->children[LOW], tree->pending);
    apply(tree->children[HIGH], tree->pending);
    assign(&tree->pending, (value){0});
}

/* ---- Balance ---- */

static int height(const node *tree) {
    return tree ? tree->height : 0;
}

static uint64_t newest(const node *tree) {
    return tree ? tree->newest : 0;
}

size_t quoin_failure_tree_count(const node *root) {
    return root ? root->count : 0;
}

static node *summarize(node *tree) {
    const node *low = tree->children[LOW], *high = tree->children[HIGH];
    tree->height = 1 + QUOIN_MAX(height(low), height(high));
    tree->count = 1 + quoin_failure_tree_count(low) + quoin_failure_tree_count(high);
    tree->newest = QUOIN_MAX(newest(low), newest(high));
    tree->newest = QUOIN_MAX(tree->newest, tree->own.sequence);
    return tree;
}

/* Makes the child on that side the root. */
static node *rotate(node *tree, int side) {
    node *child = tree->children[side];
    hand_down(tree);
    hand_down(child);
    tree->children[side] = child->children[!side];
    child->children[!side] = summarize(tree);
    return summarize(child);
}

/* For a node whose child on that side may have become too high, by one level. */
static node *rebalance(node *tree, int side) {
    node *child = tree->children[side];
    if (height(child) <= height(tree->children[!side]) + 1)
        return summarize(tree);
    if (height(child->children[!side]) > height(child->children[side]))
        tree->children[side] = rotate(child, !side);
    return rotate(tree, side);
}

/* ---- Splitting and joining ---- */

/* Two trees, and a lone node with nothing pending that lies between them. Any may be NULL. */
typedef struct parts {
    node *sides[2], *middle;
} parts;

/* Needs a middle. Goes down the higher tree to where the other one fits. */
static node *join(parts p) {
    int side = height(p.sides[HIGH]) > height(p.sides[LOW]) ? HIGH : LOW;
    node *higher = p.sides[side];
    if (height(higher) <= height(p.sides[!side]) + 1) {
        p.middle->children[LOW] = p.sides[LOW];
        p.middle->children[HIGH] = p.sides[HIGH];
        return summarize(p.middle);
    }
    hand_down(higher);
    p.sides[side] = higher->children[!side];
    higher->children[!side] = join(p);
    return rebalance(higher, !side);
}

/* The middle is the node at the byte, if there is one. */
static parts split(node *tree, size_t byte) {
    if (!tree)
        return (parts){0};
    hand_down(tree);
    parts here = {{tree->children[LOW], tree->children[HIGH]}, tree};
    tree->children[LOW] = tree->children[HIGH] = NULL;
    if (byte == tree->begin)
        return here;
    int side = byte > tree->begin ? HIGH : LOW;
    parts below = split(here.sides[side], byte);
    here.sides[side] = below.sides[!side];
    below.sides[!side] = join(here);
    return below;
}

static node *last_node(node *tree) {
    while (tree->children[HIGH])
        tree = tree->children[HIGH];
    return tree;
}

/* ---- Pieces ---- */

quoin_failed_range quoin_failure_tree_piece(const node *root, size_t byte) {
    quoin_failed_range piece = {.end = SIZE_MAX};
    value pending = {0};
    for (const node *at = root; at; at = at->children[at->begin <= byte ? HIGH : LOW]) {
        value own = winner(at->own, pending);
        if (at->begin <= byte)
            piece = (quoin_failed_range){at->begin, piece.end, own.sequence, own.failure};
        else
            piece.end = at->begin;
        pending = winner(at->pending, pending);
    }
    return piece;
}

bool quoin_failure_tree_divide(node **root, size_t byte) {
    QUOIN_ASSERT(*root || !byte);
    quoin_failed_range piece = quoin_failure_tree_piece(*root, byte);
    if (*root && piece.begin == byte)
        return true;
    node *added = quoin_alloc(sizeof *added);
    if (!added)
        return false;
    *added = (node){.begin = byte, .own = {piece.sequence, quoin_failure_retain(piece.failure)}};
    parts p = split(*root, byte);
    p.middle = added;
    *root = join(p);
    return true;
}

void quoin_failure_tree_merge(node **root, size_t byte) {
    if (!byte)
        return;
    quoin_failed_range before = quoin_failure_tree_piece(*root, byte - 1),
                       after = quoin_failure_tree_piece(*root, byte);
    if (after.begin != byte || after.failure != before.failure || after.sequence != before.sequence)
        return;
    parts from_byte = split(*root, byte);
    quoin_failure_tree_destroy(from_byte.middle);
    parts p = split(from_byte.sides[LOW], before.begin);
    p.sides[HIGH] = from_byte.sides[HIGH];
    *root = join(p);
}

void quoin_failure_tree_paint(node **root, quoin_failed_range range) {
    value later = {range.sequence, range.failure};
    parts at_begin = split(*root, range.begin), at_end = split(at_begin.sides[HIGH], range.end);
    node *first = at_begin.middle, *others = at_end.sides[LOW];
    QUOIN_ASSERT(first && at_end.middle);
    assign(&first->own, later.failure ? winner(first->own, later) : later);
    if (!later.failure || QUOIN_MAX(first->own.sequence, newest(others)) <= later.sequence) {
        quoin_failure_tree_destroy(others);
        at_end.sides[LOW] = NULL;
    } else {
        apply(others, later);
    }
    at_begin.sides[HIGH] = join(at_end);
    *root = join(at_begin);
}

void quoin_failure_tree_move_last(node *root, size_t byte) {
    node *last = last_node(root);
    QUOIN_ASSERT(last->begin && last->begin <= byte);
    last->begin = byte;
}

void quoin_failure_tree_destroy(node *root) {
    if (!root)
        return;
    quoin_failure_tree_destroy(root->children[LOW]);
    quoin_failure_tree_destroy(root->children[HIGH]);
    quoin_failure_release(root->own.failure);
    quoin_failure_release(root->pending.failure);
    quoin_free(root);
}

/* `previous` is the node before the subtree, and becomes the subtree's last. */
static bool subtree_is_valid(const node *tree, const node **previous) {
    if (!tree)
        return true;
    const node *low = tree->children[LOW], *high = tree->children[HIGH];
    if (!subtree_is_valid(low, previous))
        return false;
    bool in_order = *previous ? (*previous)->begin < tree->begin : !tree->begin;
    bool balanced = height(low) <= height(high) + 1 && height(high) <= height(low) + 1;
    node expected = *tree;
    summarize(&expected);
    *previous = tree;
    return in_order && balanced && tree->height == expected.height &&
           tree->count == expected.count && tree->newest == expected.newest &&
           (tree->own.failure || !tree->own.sequence) && subtree_is_valid(high, previous);
}

bool quoin_failure_tree_is_valid(const node *root) {
    const node *previous = NULL;
    return subtree_is_valid(root, &previous);
}
