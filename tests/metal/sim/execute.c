/* execute.c: runs a dispatch, one threadgroup at a time, on its queue's thread.
 *
 * A fiber runs one GPU thread after another until one of them blocks, at a barrier or a SIMD-group
 * operation; only then does the next thread get a fiber of its own. When no lane of a SIMD-group
 * can run, those that are furthest behind in the source go on together, which is how a GPU
 * reconverges. Float denormals are flushed, as on Apple's GPUs.
 */
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>
#include <xmmintrin.h>

#include "sim.h"

enum {
    STACK_BYTES = 1 << 20,
    SIGNAL_STACK_BYTES = 1 << 16,
    MAX_DEPTH = 32,
    FLUSH_DENORMALS = 0x8040, /* in MXCSR */
    OPTIMIZE_AFTER_NS = 150000000,
    GARBAGE = 0xa5
};

typedef enum fiber_state { IDLE, RUNNABLE, IN_EXCHANGE, AT_LOOP, AT_BARRIER } fiber_state;

typedef struct fiber {
    char *stack;
    void *stack_pointer;
    fiber_state state;
    unsigned thread, depth, positions[MAX_DEPTH];
    const void *data;
    unsigned size, rule;
    unsigned long operand;
} fiber;

typedef struct executor {
    _Alignas(16) char local[SIM_LOCAL_BYTES];
    _Alignas(16) sim_exchange exchange;
    char signal_stack[SIGNAL_STACK_BYTES];
    struct executor *next;
    const sim_pipeline *pipeline;
    sim_entry *entry;
    sim_launch launch;
    unsigned thread_count, next_thread, next_id[3], weak_exchanges;
    void *scheduler;
    fiber *volatile running;
    volatile int error_code;
    fiber *spare[SIM_MAX_THREADS], *blocked[SIM_MAX_THREADS]; /* blocked: by thread */
    unsigned spare_count, fiber_count;
    fiber fibers[SIM_MAX_THREADS];
} executor;

static _Thread_local executor *current __attribute__((tls_model("initial-exec")));

/* Saves the registers that a call preserves, and resumes the other stack. */
void sim_switch(void **save, void *resume);
__asm__(".pushsection .text\n.globl sim_switch\n.hidden sim_switch\nsim_switch:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "pop %rax; jmp *%rax\n.popsection");

static void block(fiber_state state) {
    fiber *self = current->running;
    self->state = state;
    current->running = NULL;
    sim_switch(&self->stack_pointer, current->scheduler);
    current->running = self;
}

/* ---- What kernels call ---- */

void quoin_sim_enter(unsigned position) {
    fiber *self = current->running;
    SIM_REQUIRE(self->depth < MAX_DEPTH, "calls are nested too deeply to simulate");
    self->positions[self->depth++] = position;
}

void quoin_sim_leave(void) {
    current->running->depth--;
}

void quoin_sim_converge(unsigned position) {
    quoin_sim_enter(position);
    block(AT_LOOP);
    quoin_sim_leave();
}

void quoin_sim_barrier(void) {
    block(AT_BARRIER);
}

const sim_exchange *quoin_sim_exchange(const void *data, unsigned size, unsigned rule,
                                       unsigned long operand) {
    fiber *self = current->running;
    self->data = data;
    self->size = size;
    self->rule = rule;
    self->operand = operand;
    block(IN_EXCHANGE);
    return &current->exchange;
}

unsigned quoin_sim_lane(void) {
    return current->running->thread % SIM_WIDTH;
}

/* A matrix has 32 pairs, counted row by row. In the usual layout, bits 1, 2 and 4 of a lane give
 * its row, and bits 0 and 3 its pair in that. */
static unsigned pair_of_lane(unsigned lane) {
    return sim.has_other_lanes ? lane : (lane & 17) | (lane & 6) << 1 | (lane & 8) >> 2;
}

static unsigned lane_of_pair(unsigned pair) {
    return sim.has_other_lanes ? pair : (pair & 17) | (pair & 12) >> 1 | (pair & 2) << 2;
}

unsigned quoin_sim_place(void) {
    return 2 * pair_of_lane(quoin_sim_lane());
}

void quoin_sim_multiply(const sim_exchange *exchange, float *sums) {
    unsigned pair = pair_of_lane(quoin_sim_lane());
    for (unsigned k = 0; k < 8; k++) {
        float a[4], b[4];
        memcpy(a, exchange->lanes[lane_of_pair(pair / 4 * 4 + k / 2)], sizeof a);
        memcpy(b, exchange->lanes[lane_of_pair(k * 4 + pair % 4)], sizeof b);
        sums[0] += a[k % 2] * b[2];
        sums[1] += a[k % 2] * b[3];
    }
}

int quoin_sim_exchange_fails(void) {
    return current->weak_exchanges++ % 5 == 0;
}

unsigned long quoin_sim_static(unsigned number) {
    return (unsigned long)(current->local + current->pipeline->static_offsets[number]);
}

/* Clang's checks for undefined behaviour end here. */
#define UNDEFINED(check, what)                               \
    SIM_EXPORT void __ubsan_handle_##check##_minimal(void);  \
    void __ubsan_handle_##check##_minimal(void) {            \
        sim_violation("%s: " what, current->pipeline->name); \
    }
UNDEFINED(type_mismatch, "a misaligned access")
UNDEFINED(out_of_bounds, "an index beyond its array")
UNDEFINED(add_overflow, "signed overflow in an addition")
UNDEFINED(sub_overflow, "signed overflow in a subtraction")
UNDEFINED(mul_overflow, "signed overflow in a multiplication")
UNDEFINED(negate_overflow, "signed overflow in a negation")
UNDEFINED(divrem_overflow, "a division by zero, or one that overflows")

/* ---- Fibers ---- */

static void begin_thread(executor *e, fiber *self) {
    sim_launch *launch = &e->launch;
    unsigned thread = self->thread = e->next_thread++;
    self->depth = 0;
    for (int axis = 0; axis < 3; axis++) {
        launch->thread_position_in_threadgroup[axis] = e->next_id[axis];
        launch->thread_position_in_grid[axis] =
            launch->threadgroup_position_in_grid[axis] * launch->threads_per_threadgroup[axis] +
            e->next_id[axis];
    }
    for (int axis = 0; axis < 3 && ++e->next_id[axis] == launch->threads_per_threadgroup[axis];)
        e->next_id[axis++] = 0;
    launch->thread_index_in_threadgroup[0] = thread;
    launch->thread_index_in_simdgroup[0] = thread % SIM_WIDTH;
    launch->simdgroup_index_in_threadgroup[0] = thread / SIM_WIDTH;
}

static void fiber_main(void) {
    executor *e = current;
    fiber *self = e->spare[e->spare_count];
    e->running = self;
    for (;;) {
        while (e->next_thread < e->thread_count) {
            begin_thread(e, self);
            e->entry(&e->launch);
        }
        block(IDLE);
    }
}

/* Leaves the fiber in spare[spare_count], where fiber_main looks. */
static fiber *take_fiber(executor *e) {
    if (e->spare_count)
        return e->spare[--e->spare_count];
    fiber *fresh = e->spare[0] = &e->fibers[e->fiber_count++];
    if (!fresh->stack) {
        fresh->stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        SIM_REQUIRE(fresh->stack != MAP_FAILED, "the simulator is out of memory");
        mprotect(fresh->stack, (size_t)sysconf(_SC_PAGESIZE), PROT_NONE);
    }
    /* Staggered, so that the stacks' tops do not share cache sets. */
    uintptr_t *top = (uintptr_t *)(fresh->stack + STACK_BYTES - e->fiber_count % 64 * 320);
    top[-1] = 0;
    top[-2] = (uintptr_t)fiber_main;
    fresh->stack_pointer = top - 8;
    return fresh;
}

static void resume(executor *e, fiber *f) {
    sim_switch(&e->scheduler, f->stack_pointer);
    if (f->state == IDLE)
        e->spare[e->spare_count++] = f;
    else
        e->blocked[f->thread] = f;
}

/* ---- Scheduling ---- */

static int compare_positions(const fiber *a, const fiber *b) {
    for (unsigned i = 0; i < a->depth && i < b->depth; i++)
        if (a->positions[i] != b->positions[i])
            return a->positions[i] < b->positions[i] ? -1 : 1;
    return a->depth != b->depth ? (int)b->depth - (int)a->depth : (int)a->state - (int)b->state;
}

static void fill_exchange(executor *e, fiber **lanes, uint32_t active) {
    const fiber *leader = lanes[__builtin_ctz(active)];
    SIM_REQUIRE(leader->rule != SIM_WHOLE_GROUP || active == UINT32_MAX,
                "%s: a SIMD-group matrix operation without all of its lanes", e->pipeline->name);
    e->exchange.active = active;
    memset(e->exchange.lanes, GARBAGE, sizeof e->exchange.lanes);
    for (uint32_t left = active; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        SIM_REQUIRE(leader->rule == SIM_ANY_LANES || lanes[lane]->operand == leader->operand,
                    "%s: an operand that must be uniform differs within a SIMD-group",
                    e->pipeline->name);
        memcpy(e->exchange.lanes[lane], lanes[lane]->data, lanes[lane]->size);
    }
}

/* Runs the lanes that are furthest behind. False once all have ended or are at a barrier. */
static bool step_simd_group(executor *e, fiber **lanes) {
    const fiber *leader = NULL;
    uint32_t active = 0;
    for (unsigned lane = 0; lane < SIM_WIDTH; lane++) {
        const fiber *f = lanes[lane];
        if (!f || f->state == AT_BARRIER)
            continue;
        int order = leader ? compare_positions(f, leader) : -1;
        if (order < 0) {
            leader = f;
            active = 0;
        }
        if (order <= 0)
            active |= UINT32_C(1) << lane;
    }
    if (leader && leader->state == IN_EXCHANGE)
        fill_exchange(e, lanes, active);
    for (uint32_t left = active; left && !e->error_code; left &= left - 1) {
        fiber *f = lanes[__builtin_ctz(left)];
        lanes[__builtin_ctz(left)] = NULL;
        resume(e, f);
    }
    return active && !e->error_code;
}

/* False if no thread is left. One that has ended no longer counts, as on Apple silicon. */
static bool pass_barrier(executor *e) {
    const fiber *first = NULL;
    for (unsigned i = 0; i < e->thread_count; i++) {
        const fiber *f = e->blocked[i];
        first = first ? first : f;
        SIM_REQUIRE(!f || compare_positions(f, first) == 0,
                    "%s: the threads of a group wait at different barriers", e->pipeline->name);
    }
    for (unsigned i = 0; first && i < e->thread_count; i++)
        if (e->blocked[i])
            e->blocked[i]->state = RUNNABLE;
    return first != NULL;
}

static void run_group(executor *e, size_t local_bytes) {
    memset(e->local, GARBAGE, local_bytes);
    e->next_thread = 0;
    memset(e->next_id, 0, sizeof e->next_id);
    while (e->next_thread < e->thread_count && !e->error_code)
        resume(e, take_fiber(e));
    while (e->spare_count < e->fiber_count && !e->error_code) {
        for (unsigned first = 0; first < e->thread_count && !e->error_code; first += SIM_WIDTH)
            while (step_simd_group(e, &e->blocked[first]))
                continue;
        if (e->error_code || !pass_barrier(e))
            break;
    }
}

/* ---- Page faults and the watchdog ---- */

static struct sigaction previous_actions[NSIG];

static void abandon(void) {
    block(IDLE);
}

static void on_signal(int number, siginfo_t *info, void *context) {
    executor *e = current;
    bool is_watchdog = info->si_code == SI_TIMER;
    if (e && is_watchdog)
        e->error_code = SIM_ERROR_TIMEOUT;
    if (e && e->running) {
        if (!is_watchdog)
            e->error_code = SIM_ERROR_PAGE_FAULT;
        greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
        registers[REG_RSP] = (greg_t)(e->running->stack + STACK_BYTES - sizeof(void *));
        registers[REG_RIP] = (greg_t)abandon;
    } else if (!is_watchdog && (previous_actions[number].sa_flags & SA_SIGINFO)) {
        previous_actions[number].sa_sigaction(number, info, context);
    } else if (!is_watchdog) {
        sigaction(number, &previous_actions[number],
                  NULL); /* the access faults again, into that handler */
    }
}

/* Test frameworks set their own handlers again and again, so this is done for each dispatch. */
static void catch_signals(void) {
    const int numbers[] = {SIGSEGV, SIGBUS};
    sigset_t open;
    sigemptyset(&open);
    for (size_t i = 0; i < QUOIN_COUNT(numbers); i++) {
        struct sigaction ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
        struct sigaction theirs;
        sigaction(numbers[i], &ours, &theirs);
        if (theirs.sa_sigaction != on_signal)
            previous_actions[numbers[i]] = theirs;
        sigaddset(&open, numbers[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &open, NULL);
}

/* The timer raises a fault's signal, because ThreadSanitizer defers all other signals. */
static bool start_watchdog(timer_t *timer, uint64_t deadline_ns) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGBUS};
    event._sigev_un._tid = deadline_ns ? gettid() : 0;
    if (!deadline_ns || timer_create(CLOCK_THREAD_CPUTIME_ID, &event, timer) != 0)
        return false;
    /* It repeats, since it stops only a kernel's own code. */
    struct itimerspec times = {
        .it_value = {(time_t)(deadline_ns / 1000000000), (long)(deadline_ns % 1000000000)},
        .it_interval = {.tv_nsec = 10000000}};
    timer_settime(*timer, TIMER_ABSTIME, &times, NULL);
    return true;
}

/* ---- Dispatches ---- */

/* Returns how many bytes of threadgroup memory to fill with garbage before each group. */
static size_t prepare(executor *e, const sim_command *command, const uint32_t groups[3]) {
    const sim_pipeline *pipeline = e->pipeline = command->pipeline;
    const uint64_t threads[3] = {command->threads.x, command->threads.y, command->threads.z};
    sim_launch *launch = &e->launch;
    for (int axis = 0; axis < 3; axis++) {
        launch->threads_per_threadgroup[axis] = (unsigned)threads[axis];
        launch->dispatch_threads_per_threadgroup[axis] = (unsigned)threads[axis];
        launch->threadgroups_per_grid[axis] = groups[axis];
        launch->threads_per_grid[axis] = groups[axis] * (unsigned)threads[axis];
    }
    e->thread_count = (unsigned)(threads[0] * threads[1] * threads[2]);
    launch->simdgroups_per_threadgroup[0] = launch->dispatch_simdgroups_per_threadgroup[0] =
        (e->thread_count + SIM_WIDTH - 1) / SIM_WIDTH;
    launch->threads_per_simdgroup[0] = launch->thread_execution_width[0] = SIM_WIDTH;
    size_t local_bytes = pipeline->static_bytes;
    for (size_t i = 0; pipeline->arguments[i].kind != SIM_END; i++) {
        bool is_local = pipeline->arguments[i].kind == SIM_THREADGROUP;
        launch->arguments[i] = command->arguments[i] + (is_local ? (unsigned long)e->local : 0);
        if (is_local)
            local_bytes = SIM_LOCAL_BYTES;
    }
    return local_bytes;
}

static void run_grid(executor *e, const sim_command *command, const uint32_t groups[3]) {
    size_t local_bytes = prepare(e, command, groups);
    sim_pipeline *pipeline = command->pipeline;
    unsigned *id = e->launch.threadgroup_position_in_grid;
    uint64_t since_ns = sim_thread_time_ns(), done = 0;
    id[0] = id[1] = id[2] = 0;
    for (bool more = true; more && !e->error_code;) {
        e->entry = pipeline->entry;
        run_group(e, local_bytes);
        int axis = 0;
        while (axis < 3 && ++id[axis] == groups[axis])
            id[axis++] = 0;
        more = axis < 3;
        if (!pipeline->is_optimized && (done++ % 16 == 0 || !more)) {
            uint64_t now_ns = sim_thread_time_ns();
            pipeline->spent_ns += now_ns - since_ns;
            if (pipeline->spent_ns > OPTIMIZE_AFTER_NS && more)
                sim_optimize(pipeline);
            since_ns = now_ns;
        }
    }
}

int sim_execute(const sim_command *command, uint64_t deadline_ns) {
    static executor *idle_executors;
    uint32_t groups[3] = {(uint32_t)command->groups.x, (uint32_t)command->groups.y,
                          (uint32_t)command->groups.z};
    if (command->from)
        memcpy(groups, command->from, sizeof groups);
    if (!groups[0] || !groups[1] || !groups[2])
        return 0;
    SIM_REQUIRE((groups[0] * command->threads.x | groups[1] * command->threads.y |
                 groups[2] * command->threads.z) <= UINT32_MAX,
                "%s: the threads along an axis pass 32 bits", command->pipeline->name);
    if (command->pipeline->spent_ns > OPTIMIZE_AFTER_NS)
        sim_optimize(command->pipeline);

    pthread_mutex_lock(&sim_lock);
    executor *e = idle_executors ? idle_executors : sim_alloc(sizeof *e);
    idle_executors = e->next;
    pthread_mutex_unlock(&sim_lock);

    stack_t outer_stack;
    sigaltstack(&(stack_t){.ss_sp = e->signal_stack, .ss_size = SIGNAL_STACK_BYTES}, &outer_stack);
    catch_signals();
    e->error_code = 0;
    current = e;
    timer_t timer;
    bool watched = start_watchdog(&timer, deadline_ns);
    unsigned outer_mode = _mm_getcsr();
    _mm_setcsr(outer_mode | FLUSH_DENORMALS);
    run_grid(e, command, groups);
    _mm_setcsr(outer_mode);
    if (watched)
        timer_delete(timer);
    current = NULL;
    sigaltstack(&outer_stack, NULL);

    int code = e->error_code;
    if (code) { /* the fibers are in mid-flight: start them all afresh */
        e->spare_count = e->fiber_count = 0;
        memset(e->blocked, 0, sizeof e->blocked);
    }
    pthread_mutex_lock(&sim_lock);
    e->next = idle_executors;
    idle_executors = e;
    pthread_mutex_unlock(&sim_lock);
    return code;
}
