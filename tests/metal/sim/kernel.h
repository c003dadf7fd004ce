/* kernel.h: between the simulator and the kernels that it compiles. Both C and C++ for OpenCL
 * read it, and agree that long has 64 bits. */
#ifndef QUOIN_TESTS_METAL_SIM_KERNEL_H
#define QUOIN_TESTS_METAL_SIM_KERNEL_H

enum { SIM_WIDTH = 32, SIM_MAX_ARGUMENTS = 64, SIM_MAX_STATICS = 256, SIM_LANE_BYTES = 32 };

/* clang-format off */
/*    attribute, may be a vector */
#define SIM_IDS(X) \
    X(thread_position_in_grid, 1) \
    X(thread_position_in_threadgroup, 1) \
    X(threadgroup_position_in_grid, 1) \
    X(threads_per_grid, 1) \
    X(threads_per_threadgroup, 1) \
    X(dispatch_threads_per_threadgroup, 1) \
    X(threadgroups_per_grid, 1) \
    X(thread_index_in_threadgroup, 0) \
    X(thread_index_in_simdgroup, 0) \
    X(simdgroup_index_in_threadgroup, 0) \
    X(simdgroups_per_threadgroup, 0) \
    X(dispatch_simdgroups_per_threadgroup, 0) \
    X(threads_per_simdgroup, 0) \
    X(thread_execution_width, 0)
/* clang-format on */

/* A kernel's entry reads this before its thread first blocks. */
typedef struct sim_launch {
#define X(name, vector) unsigned name[3];
    SIM_IDS(X)
#undef X
    unsigned long arguments[SIM_MAX_ARGUMENTS]; /* addresses, in the order of the signature */
} sim_launch;

enum { SIM_BUFFER, SIM_THREADGROUP, SIM_END };

typedef struct sim_argument {
    unsigned kind, index, size, alignment, is_constant;
} sim_argument;

/* What the active lanes of a SIMD-group brought to one operation. */
typedef struct sim_exchange {
    unsigned char lanes[SIM_WIDTH][SIM_LANE_BYTES];
    unsigned active;
} sim_exchange;

/* Rules that the simulator checks in an exchange. */
enum { SIM_ANY_LANES, SIM_SAME_OPERAND, SIM_WHOLE_GROUP };

#pragma GCC visibility push(default)
/* A position is a token's number. The positions of the calls that a thread is inside tell which
 * lanes are at the same place, and which are behind. */
void quoin_sim_enter(unsigned position);
void quoin_sim_leave(void);
/* Starts a pass of the loop that ends at this position, once no lane is inside it. */
void quoin_sim_converge(unsigned position);
void quoin_sim_barrier(void);
const sim_exchange *quoin_sim_exchange(const void *data, unsigned size, unsigned rule,
                                       unsigned long operand);
unsigned quoin_sim_lane(void);
/* Where the first of this lane's two elements lies in a SIMD-group matrix: 8 * row + column. */
unsigned quoin_sim_place(void);
/* Adds this lane's two elements of A times B to the sums. Each lane brought two of A, two of B. */
void quoin_sim_multiply(const sim_exchange *exchange, float *sums);
/* True now and then: a weak compare-and-exchange may fail for no reason. */
int quoin_sim_exchange_fails(void);
/* The address of the kernel's threadgroup declaration of this number. */
unsigned long quoin_sim_static(unsigned number);
#pragma GCC visibility pop

#endif
