/* graph.c: launches runs of kernels through a cache of CUDA graphs.
 *
 * The driver updates a graph's node several times faster than it launches a kernel, and fastest
 * when only the arguments change. Instantiating a graph is slow, though. So the pending launches
 * are cut into runs whose lengths are powers of two, unless their number keeps recurring. Each run
 * is looked up by a hash of its kernels and grids. A hit updates that graph. A miss rewrites
 * another graph of the same length, and builds a new one only if there is none, or if all of them
 * have recurred and a slot is free. Eviction takes graphs that never recurred first, and then the
 * least recently used. An update does not disturb the graph's launches in flight.
 */
#include <string.h>

#include "backend/cuda/device.h"
#include "base/alloc.h"

enum { MIN_GRAPH_NODES = 8, RUNS_BEFORE_GRAPHS = 2, LEAD_BEFORE_OWN_LENGTH = 8 };

static cu_kernel_node node_of(quoin_cuda_launch *launch) {
    cu_kernel_node node = {
        .function = launch->function,
        .shared_bytes = launch->shared_bytes,
        .parameters = &launch->parameter,
    };
    memcpy(node.groups, launch->groups, sizeof node.groups);
    memcpy(node.group_size, launch->group_size, sizeof node.group_size);
    return node;
}

static uint64_t hash_of(const quoin_cuda_launch *launches, size_t length) {
    uint64_t hash = length;
    for (const quoin_cuda_launch *launch = launches; launch < launches + length; launch++) {
        hash = quoin_hash_mix(hash, (uintptr_t)launch->function + launch->shared_bytes);
        hash = quoin_hash_mix(hash, launch->groups[0] | (uint64_t)launch->groups[1] << 32 |
                                        (uint64_t)launch->groups[2] << 48);
    }
    return hash;
}

/* Destroying fails only in a lost context, which holds nothing any more. */
static void destroy(const quoin_cuda_driver *cu, quoin_cuda_graph *graph) {
    if (graph->exec)
        cu->cuGraphExecDestroy(graph->exec);
    if (graph->handle)
        cu->cuGraphDestroy(graph->handle);
    quoin_free(graph->nodes);
    *graph = (quoin_cuda_graph){0};
}

void quoin_cuda_clear_graphs(quoin_cuda_queue *queue) {
    for (size_t i = 0; i < QUOIN_CUDA_CACHED_GRAPHS; i++)
        destroy(queue->device->cu, &queue->graphs.slots[i]);
    queue->graphs.direct_runs = 0;
}

static cu_result build(const quoin_cuda_device *device, quoin_cuda_graph *graph,
                       quoin_cuda_launch *launches, size_t length) {
    static const cu_edge programmatic = {.from_port = QUOIN_CU_PORT_PROGRAMMATIC,
                                         .type = QUOIN_CU_EDGE_PROGRAMMATIC};
    const quoin_cuda_driver *cu = device->cu;
    bool is_programmatic = device->has_dependent_launch && cu->cuGraphAddDependencies;
    destroy(cu, graph);
    graph->length = length;
    graph->nodes = quoin_alloc_zeroed(length, sizeof(cu_node *));
    cu_result result = graph->nodes ? cu->cuGraphCreate(&graph->handle, 0) : QUOIN_CU_OUT_OF_MEMORY;
    for (size_t i = 0; i < length && !result; i++) {
        cu_kernel_node node = node_of(&launches[i]);
        cu_node **self = &graph->nodes[i];
        bool follows = i > 0 && !is_programmatic;
        result = cu->cuGraphAddKernelNode(self, graph->handle, follows ? self - 1 : NULL, follows,
                                          &node);
        if (!result && i > 0 && is_programmatic)
            result = cu->cuGraphAddDependencies(graph->handle, self - 1, self, &programmatic, 1);
    }
    return result ? result : cu->cuGraphInstantiateWithFlags(&graph->exec, graph->handle, 0);
}

static cu_result update(const quoin_cuda_driver *cu, quoin_cuda_graph *graph,
                        quoin_cuda_launch *launches) {
    cu_result result = 0;
    for (size_t i = 0; i < graph->length && !result; i++) {
        cu_kernel_node node = node_of(&launches[i]);
        result = cu->cuGraphExecKernelNodeSetParams(graph->exec, graph->nodes[i], &node);
    }
    return result;
}

/* Records the miss, and returns whether this hash has missed recently. */
static bool record_miss(quoin_cuda_graph_cache *cache, uint64_t hash) {
    for (size_t i = 0; i < QUOIN_COUNT(cache->missed); i++)
        if (cache->missed[i] == hash)
            return true;
    cache->missed[cache->miss_count++ % QUOIN_COUNT(cache->missed)] = hash;
    return false;
}

static bool evicts_before(const quoin_cuda_graph *a, const quoin_cuda_graph *b) {
    return !b || (a->has_recurred != b->has_recurred ? b->has_recurred : a->last_use < b->last_use);
}

/* Returns a graph of this length to update, a slot to build one in, or NULL to launch directly. */
static quoin_cuda_graph *choose_slot(quoin_cuda_graph_cache *cache, uint64_t hash, size_t length) {
    quoin_cuda_graph *same_length = NULL, *victim = NULL;
    for (size_t i = 0; i < QUOIN_CUDA_CACHED_GRAPHS; i++) {
        quoin_cuda_graph *graph = &cache->slots[i];
        if (graph->length == length && graph->hash == hash) {
            graph->has_recurred = true;
            return graph;
        }
        if (graph->length == length && evicts_before(graph, same_length))
            same_length = graph;
        if (evicts_before(graph, victim))
            victim = graph;
    }
    bool recurs = record_miss(cache, hash);
    if (cache->direct_runs < RUNS_BEFORE_GRAPHS) {
        cache->direct_runs++;
        return NULL;
    }
    bool has_free_slot = victim->length == 0;
    quoin_cuda_graph *graph =
        !same_length || (has_free_slot && same_length->has_recurred) ? victim : same_length;
    graph->has_recurred = recurs;
    return graph;
}

/* Returns a graph that is ready to launch, or NULL if the run should be launched directly. A
 * failure also gives NULL: the direct launch then reports it, if it matters. */
static quoin_cuda_graph *prepare_graph(quoin_cuda_queue *queue, quoin_cuda_launch *launches,
                                       size_t length) {
    const quoin_cuda_device *device = queue->device;
    QUOIN_ASSERT(length >= MIN_GRAPH_NODES && length <= QUOIN_CUDA_MAX_GRAPH_NODES);
    uint64_t hash = hash_of(launches, length);
    quoin_cuda_graph *graph = choose_slot(&queue->graphs, hash, length);
    if (!graph)
        return NULL;
    bool has_recurred = graph->has_recurred;
    if (graph->length == length ? update(device->cu, graph, launches)
                                : build(device, graph, launches, length)) {
        destroy(device->cu, graph);
        queue->graphs.direct_runs = 0;
        return NULL;
    }
    graph->hash = hash;
    graph->has_recurred = has_recurred;
    graph->last_use = ++queue->graphs.clock;
    return graph;
}

static cu_result launch_directly(quoin_cuda_queue *queue, quoin_cuda_launch *launches,
                                 size_t count) {
    static const cu_launch_attribute programmatic = {.id = QUOIN_CU_LAUNCH_PROGRAMMATIC,
                                                     .value = 1};
    cu_result result = 0;
    for (size_t i = 0; i < count && !result; i++) {
        quoin_cuda_launch *launch = &launches[i];
        cu_launch_config config = {
            .shared_bytes = launch->shared_bytes,
            .stream = queue->stream,
            .attributes = &programmatic,
            .attribute_count = i > 0 && queue->device->has_dependent_launch,
        };
        memcpy(config.groups, launch->groups, sizeof config.groups);
        memcpy(config.group_size, launch->group_size, sizeof config.group_size);
        result = queue->device->cu->cuLaunchKernelEx(&config, launch->function, &launch->parameter,
                                                     NULL);
    }
    return result;
}

/* Whether so many pending launches should be one graph. That saves the GPU some microseconds for
 * each cut, but building it pays only if the length comes again and again. A majority vote among
 * the lengths that have no graph finds such a one, even between others. */
static bool is_usual_length(quoin_cuda_graph_cache *cache, size_t length) {
    if (length < MIN_GRAPH_NODES)
        return false;
    for (size_t i = 0; i < QUOIN_CUDA_CACHED_GRAPHS; i++)
        if (cache->slots[i].length == length)
            return true;
    if (!cache->lead)
        cache->leading_length = length;
    cache->lead = length == cache->leading_length ? cache->lead + 1 : cache->lead - 1;
    if (cache->lead < LEAD_BEFORE_OWN_LENGTH)
        return false;
    cache->lead = 0;
    return true;
}

static cu_result launch_run(quoin_cuda_queue *queue, quoin_cuda_launch *launches, size_t length) {
    quoin_cuda_graph *graph = prepare_graph(queue, launches, length);
    return graph ? queue->device->cu->cuGraphLaunch(graph->exec, queue->stream)
                 : launch_directly(queue, launches, length);
}

cu_result quoin_cuda_launch_pending(quoin_cuda_queue *queue) {
    quoin_cuda_launch *next = queue->scratch->pending;
    size_t left = queue->pending_count;
    queue->pending_count = 0;
    if (is_usual_length(&queue->graphs, left))
        return launch_run(queue, next, left);
    /* Other graphs have only a few lengths, so a new run is likely to find one to rewrite. */
    cu_result result = 0;
    for (size_t length = QUOIN_CUDA_MAX_GRAPH_NODES; length >= MIN_GRAPH_NODES && !result;
         length /= 2) {
        if (left < length)
            continue;
        result = launch_run(queue, next, length);
        next += length;
        left -= length;
    }
    QUOIN_ASSERT(result || left < MIN_GRAPH_NODES);
    return result ? result : launch_directly(queue, next, left);
}
