/* list.h: every pass. pipeline.c orders the common ones, and target.c each target's own.
 *
 * A pass changes one function in place. Those from "link-calls" on are given the entry, and
 * may change the whole program. Each needs expected IR in tests/passes/NAME/.
 */
#ifndef QUOIN_COMPILER_PASSES_LIST_H
#define QUOIN_COMPILER_PASSES_LIST_H

/* The stage is the QUOIN_STAGE_* that the pass leads to. SOURCE leaves the stage as it was. */
/* clang-format off */
/*    id                name                function                 stage */
#define QUOIN_COMMON_PASSES(X) \
    X(ENTRY,            "entry",            quoin_build_entry,       SOURCE) \
    X(OUTLINE,          "outline",          quoin_outline,           SOURCE) \
    X(INLINE,           "inline",           quoin_inline,            INLINED) \
    X(SPREAD_SHARES,    "spread-shares",    quoin_spread_shares,     SOURCE) \
    X(DEAD_CODE,        "dead-code",        quoin_remove_dead_code,  SOURCE) \
    X(SINK_VARIABLES,   "sink-variables",   quoin_sink_variables,    SOURCE) \
    X(PROMOTE,          "promote",          quoin_promote_roots,     SOURCE) \
    X(SIMPLIFY_EXITS,   "simplify-exits",   quoin_simplify_exits,    SOURCE) \
    X(UNROLL_INNER,     "unroll-inner",     quoin_unroll_inner,      SOURCE) \
    X(UNROLL_OUTER,     "unroll-outer",     quoin_unroll_outer,      SOURCE) \
    X(COPY_MEMBERS,     "copy-members",     quoin_copy_members,      SOURCE) \
    X(STAGE_ARRAYS,     "stage-arrays",     quoin_stage_arrays,      SOURCE) \
    X(RESOLVE_POINTERS, "resolve-pointers", quoin_resolve_pointers,  RESOLVED) \
    X(LOWER,            "lower",            quoin_lower,             LOWERED) \
    X(SIMPLIFY,         "simplify",         quoin_simplify_function, SOURCE) \
    X(PLACE_CHECKS,     "place-checks",     quoin_place_checks,      SOURCE) \
    X(TYPE_TILES,       "type-tiles",       quoin_type_tiles,        SOURCE) \
    X(CHECK_PRODUCTS,   "check-products",   quoin_check_products,    SOURCE) \
    X(CHECK_ARRIVALS,   "check-arrivals",   quoin_check_arrivals,    SOURCE) \
    X(LINK_CALLS,       "link-calls",       quoin_link_calls,        SOURCE) \
    X(LIFT_PREFETCHES,  "lift-prefetches",  quoin_lift_prefetches,   SOURCE) \
    X(HOIST_LOADS,      "hoist-loads",      quoin_hoist_loads,       SOURCE) \
    X(PROVE,            "prove",            quoin_prove,             SOURCE) \
    X(HOIST_CHECKS,     "hoist-checks",     quoin_hoist_checks,      SOURCE) \
    X(NUMBER_SITES,     "number-sites",     quoin_number_sites,      SOURCE) \
    X(CLASSIFY_LOOPS,   "classify-loops",   quoin_classify_loops,    SOURCE) \
    X(MANIFEST,         "manifest",         quoin_fill_manifest,     SOURCE)

#define QUOIN_TARGET_PASSES(X) \
    X(HOIST_DIVISIONS,  "hoist-divisions",  quoin_hoist_divisions,   SOURCE) \
    X(EXPAND_DIVISIONS, "expand-divisions", quoin_expand_divisions,  SOURCE) \
    X(FLATTEN_EXITS,    "flatten-exits",    quoin_flatten_exits,     FLATTENED) \
    X(RESTRAIN_LOOPS,   "restrain-loops",   quoin_restrain_loops,    SOURCE) \
    X(REUSE_LOADS,      "reuse-loads",      quoin_reuse_loads,       SOURCE) \
    X(CACHE_LOADS,      "cache-loads",      quoin_cache_loads,       SOURCE) \
    X(MARK_REDUCTIONS,  "mark-reductions",  quoin_mark_reductions,   SOURCE) \
    X(STRAIGHTEN_DIVISIONS, "straighten-divisions", quoin_straighten_divisions, SOURCE) \
    X(PREDICATE_HALOS,  "predicate-halos",  quoin_predicate_halos,   SOURCE) \
    X(HIDE_PRODUCTS,    "hide-products",    quoin_hide_products,     SOURCE) \
    X(COARSEN,          "coarsen",          quoin_coarsen,           SOURCE) \
    X(PACK_NARROW,      "pack-narrow",      quoin_pack_narrow,       SOURCE) \
    X(ADAPT_LOOPS,      "adapt-loops",      quoin_adapt_loops,       SOURCE) \
    X(CHOOSE_BUNDLE,    "choose-bundle",    quoin_choose_bundle,     SOURCE) \
    X(SPLIT_ROWS,       "split-rows",       quoin_split_rows,        SOURCE) \
    X(SPLIT_WALKS,      "split-walks",      quoin_split_walks,       SOURCE) \
    X(SPLIT_TAILS,      "split-tails",      quoin_split_tails,       SOURCE) \
    X(HOIST_EXTRACTS,   "hoist-extracts",   quoin_hoist_extracts,    SOURCE)
/* clang-format on */

#define QUOIN_PASSES(X) QUOIN_COMMON_PASSES(X) QUOIN_TARGET_PASSES(X)

typedef enum quoin_pass {
    QUOIN_PASS_NONE,
#define X(id, ...) QUOIN_PASS_##id,
    QUOIN_PASSES(X)
#undef X
        QUOIN_PASS_COUNT
} quoin_pass;

#endif
