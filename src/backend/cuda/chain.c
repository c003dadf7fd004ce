/* chain.c: runs of launches ride graphs that are made once and given new arguments each time.
 *
 * The driver updates a graph's node several times faster than it launches a kernel, and fastest
 * when only the arguments change. Making a graph is slow, though. So a run takes the chain that
 * has its kernels and grids; failing that it rewrites a spare chain; and only a run that has been
 * seen before earns a new one. An update does not disturb the graph's launches in flight.
 */
#include <string.h>

#include "backend/cuda/device.h"

enum { SHORTEST_CHAIN = 8, RUNS_BEFORE_CHAINS = 2 };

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

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uint64_t shape_of(const quoin_cuda_launch *launches, size_t length) {
    uint64_t hash = length;
    for (const quoin_cuda_launch *launch = launches; launch < launches + length; launch++) {
        hash = mix(hash, (uintptr_t)launch->function + launch->shared_bytes);
        hash = mix(hash, launch->groups[0] | (uint64_t)launch->groups[1] << 32 |
                             (uint64_t)launch->groups[2] << 48);
    }
    return hash;
}

/* Destroying fails only in a lost context, which holds nothing any more. */
static void destroy(const quoin_cuda_driver *cu, quoin_cuda_chain *chain) {
    if (chain->exec)
        cu->cuGraphExecDestroy(chain->exec);
    if (chain->graph)
        cu->cuGraphDestroy(chain->graph);
    *chain = (quoin_cuda_chain){0};
}

void quoin_cuda_forget_chains(quoin_cuda_queue *queue) {
    for (size_t i = 0; i < QUOIN_CUDA_CHAINS; i++)
        destroy(queue->device->cu, &queue->chains.slots[i]);
    queue->chains.plain_runs = 0;
}

static cu_result build(const quoin_cuda_device *device, quoin_cuda_chain *chain,
                       quoin_cuda_launch *launches, size_t length) {
    static const cu_edge early = {.from_port = QUOIN_CU_PORT_EARLY, .type = QUOIN_CU_EDGE_EARLY};
    const quoin_cuda_driver *cu = device->cu;
    bool is_early = device->launches_early && cu->cuGraphAddDependencies;
    destroy(cu, chain);
    chain->length = length;
    cu_result result = cu->cuGraphCreate(&chain->graph, 0);
    for (size_t i = 0; i < length && !result; i++) {
        cu_kernel_node node = node_of(&launches[i]);
        cu_node **self = &chain->nodes[i];
        bool follows = i > 0 && !is_early;
        result =
            cu->cuGraphAddKernelNode(self, chain->graph, follows ? self - 1 : NULL, follows, &node);
        if (!result && i > 0 && is_early)
            result = cu->cuGraphAddDependencies(chain->graph, self - 1, self, &early, 1);
    }
    return result ? result : cu->cuGraphInstantiateWithFlags(&chain->exec, chain->graph, 0);
}

static cu_result update(const quoin_cuda_driver *cu, quoin_cuda_chain *chain,
                        quoin_cuda_launch *launches) {
    cu_result result = 0;
    for (size_t i = 0; i < chain->length && !result; i++) {
        cu_kernel_node node = node_of(&launches[i]);
        result = cu->cuGraphExecKernelNodeSetParams(chain->exec, chain->nodes[i], &node);
    }
    return result;
}

/* Notes the miss, and says whether the shape has missed before. */
static bool misses_again(quoin_cuda_chains *chains, uint64_t shape) {
    for (size_t i = 0; i < QUOIN_COUNT(chains->missed); i++)
        if (chains->missed[i] == shape)
            return true;
    chains->missed[chains->miss_count++ % QUOIN_COUNT(chains->missed)] = shape;
    return false;
}

static bool is_cheaper_to_lose(const quoin_cuda_chain *a, const quoin_cuda_chain *b) {
    return !b || (a->has_recurred != b->has_recurred ? b->has_recurred : a->last_use < b->last_use);
}

/* A chain of this length to update, another slot to build one in, or NULL to launch plainly. */
static quoin_cuda_chain *choose(quoin_cuda_chains *chains, uint64_t shape, size_t length) {
    quoin_cuda_chain *spare = NULL, *victim = NULL;
    for (size_t i = 0; i < QUOIN_CUDA_CHAINS; i++) {
        quoin_cuda_chain *chain = &chains->slots[i];
        if (chain->length == length && chain->shape == shape) {
            chain->has_recurred = true;
            return chain;
        }
        if (chain->length == length && is_cheaper_to_lose(chain, spare))
            spare = chain;
        if (is_cheaper_to_lose(chain, victim))
            victim = chain;
    }
    bool recurs = misses_again(chains, shape);
    if (chains->plain_runs < RUNS_BEFORE_CHAINS) {
        chains->plain_runs++;
        return NULL;
    }
    bool has_room = victim->length == 0;
    quoin_cuda_chain *chain = !spare || (has_room && spare->has_recurred) ? victim : spare;
    chain->has_recurred = recurs;
    return chain;
}

/* NULL if the run should be launched plainly, which also reports whatever went wrong here. */
static quoin_cuda_chain *prepare(quoin_cuda_queue *queue, quoin_cuda_launch *launches,
                                 size_t length) {
    const quoin_cuda_device *device = queue->device;
    uint64_t shape = shape_of(launches, length);
    quoin_cuda_chain *chain = choose(&queue->chains, shape, length);
    if (!chain)
        return NULL;
    bool has_recurred = chain->has_recurred;
    if (chain->length == length ? update(device->cu, chain, launches)
                                : build(device, chain, launches, length)) {
        destroy(device->cu, chain);
        queue->chains.plain_runs = 0;
        return NULL;
    }
    chain->shape = shape;
    chain->has_recurred = has_recurred;
    chain->last_use = ++queue->chains.clock;
    return chain;
}

static cu_result launch_plainly(quoin_cuda_queue *queue, quoin_cuda_launch *launches,
                                size_t count) {
    static const cu_launch_attribute early = {.id = QUOIN_CU_LAUNCH_EARLY, .value = 1};
    cu_result result = 0;
    for (size_t i = 0; i < count && !result; i++) {
        quoin_cuda_launch *launch = &launches[i];
        cu_launch_config config = {
            .shared_bytes = launch->shared_bytes,
            .stream = queue->stream,
            .attributes = &early,
            .attribute_count = i > 0 && queue->device->launches_early,
        };
        memcpy(config.groups, launch->groups, sizeof config.groups);
        memcpy(config.group_size, launch->group_size, sizeof config.group_size);
        result = queue->device->cu->cuLaunchKernelEx(&config, launch->function, &launch->parameter,
                                                     NULL);
    }
    return result;
}

/* Chains come in a few lengths, so that any run finds spares. */
cu_result quoin_cuda_launch_pending(quoin_cuda_queue *queue) {
    quoin_cuda_launch *next = queue->pending;
    size_t left = queue->pending_count;
    queue->pending_count = 0;
    cu_result result = 0;
    for (size_t length = QUOIN_CUDA_LONGEST_CHAIN; length >= SHORTEST_CHAIN && !result;
         length /= 2) {
        if (left < length)
            continue;
        quoin_cuda_chain *chain = prepare(queue, next, length);
        result = chain ? queue->device->cu->cuGraphLaunch(chain->exec, queue->stream)
                       : launch_plainly(queue, next, length);
        next += length;
        left -= length;
    }
    return result ? result : launch_plainly(queue, next, left);
}
