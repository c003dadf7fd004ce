/* failure_tree.h: a balanced tree of the bytes at which a failure map's value changes. Private to
 * failure_map.c.
 *
 * Invariant: the nodes divide all bytes into pieces, each from one node up to the next, so there is
 * a node at byte 0. A piece with no failure is a gap, and has sequence number 0.
 *
 * Threading: one caller at a time.
 */
#ifndef QUOIN_RUNTIME_CORE_FAILURE_TREE_H
#define QUOIN_RUNTIME_CORE_FAILURE_TREE_H

#include "runtime/core/failure_map.h"

/* The whole piece that holds the byte, with its failure borrowed. The last ends at SIZE_MAX. */
quoin_failed_range quoin_failure_tree_piece(const quoin_failure_node *root, size_t byte);

/* Makes a piece begin at the byte, and changes no byte's value. Byte 0 of a NULL tree starts a tree
 * that is one gap. False if the host is out of memory. */
bool quoin_failure_tree_divide(quoin_failure_node **root, size_t byte);

/* Undoes a division at the byte, if there is one and both sides have the same value. */
void quoin_failure_tree_merge(quoin_failure_node **root, size_t byte);

/* Fails the range, except where a higher sequence number has; a range with no failure becomes a
 * gap. Pieces must begin at both of its ends. Allocates nothing. */
void quoin_failure_tree_paint(quoin_failure_node **root, quoin_failed_range range);

/* Moves the start of the last piece up to the byte, so that the piece before it grows. */
void quoin_failure_tree_move_last(quoin_failure_node *root, size_t byte);

/* All three accept NULL. */
size_t quoin_failure_tree_count(const quoin_failure_node *root);
void quoin_failure_tree_destroy(quoin_failure_node *root);
bool quoin_failure_tree_is_valid(const quoin_failure_node *root);

#endif
