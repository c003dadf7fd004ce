/* queue.c: MTLCommandQueue, MTLCommandBuffer and MTLSharedEvent.
 *
 * Each queue with work has a thread that runs its command buffers in order. A buffer's status,
 * times and handlers come later, from one more thread, and not in order. A buffer that fails
 * signals nothing, and a queue that has failed twice ignores what it is given. If the settings say
 * so, all queues do that once the process has had enough failures.
 *
 * The watchdog ends a buffer whose commands together take too much processor time, or that waits
 * for an event for as long by the clock.
 */
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "sim.h"

enum { FAULTS_BEFORE_IGNORING = 2, IDLE_TIMEOUT_MS = 100 };
#define MS_NS UINT64_C(1000000)

typedef struct sim_queue {
    sim_object base;
    struct sim_queue *next_busy;
    sim_commands *first, *last;
    uint64_t capacity, uncompleted;
    unsigned faults;
    bool has_thread;
    const sim_command *blocked_on;
    pthread_cond_t wake;
} sim_queue;

static sim_queue *busy_queues; /* those with a thread */
static sim_commands *ended;    /* awaiting their handlers, the latest first */
static size_t unhandled;       /* those, and the one being handled */
static pthread_cond_t handler_wake = PTHREAD_COND_INITIALIZER;

static uint64_t read_clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t sim_now_ns(void) {
    return read_clock_ns(CLOCK_MONOTONIC);
}

uint64_t sim_thread_time_ns(void) {
    return read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void start_thread(void *(*run)(void *), void *argument) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    SIM_REQUIRE(pthread_create(&thread, NULL, run, argument) == 0, "cannot start a thread");
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

/* ---- MTLSharedEvent ---- */

static bool is_blocked(const sim_queue *queue) {
    return queue->blocked_on && queue->blocked_on->event->value < queue->blocked_on->value;
}

static void wake_waiters(void) {
    for (sim_queue *queue = busy_queues; queue; queue = queue->next_busy)
        if (queue->blocked_on && !is_blocked(queue))
            pthread_cond_signal(&queue->wake);
}

static uint64_t event_value(sim_event *self) {
    pthread_mutex_lock(&sim_lock);
    uint64_t value = self->value;
    pthread_mutex_unlock(&sim_lock);
    return value;
}

/* Nothing promises that the host cannot lower the value, so here it can. */
static void event_set_value(sim_event *self, SEL cmd, uint64_t value) {
    (void)cmd;
    pthread_mutex_lock(&sim_lock);
    self->value = value;
    wake_waiters();
    pthread_mutex_unlock(&sim_lock);
}

static const sim_method event_methods[] = {SIM_METHOD("signaledValue", event_value, 10, 0),
                                           SIM_METHOD("setSignaledValue:", event_set_value, 10, 0),
                                           SIM_METHOD("setLabel:", sim_set_label, 10, 0),
                                           {0}};
static const sim_class event_class = {"MTLSharedEvent", sizeof(sim_event), event_methods, NULL,
                                      NULL};

void *sim_new_event(void) {
    return sim_give(sim_create(&event_class));
}

/* ---- Progress ---- */

static bool is_quiet(void) {
    for (const sim_queue *queue = busy_queues; queue; queue = queue->next_busy)
        if (queue->first && !is_blocked(queue))
            return false;
    return true;
}

/* Called whenever a thread runs out of things to do. */
static void note_progress(void) {
    pthread_cond_broadcast(&sim_changed);
    if (unhandled || !is_quiet())
        return;
    for (const sim_queue *queue = busy_queues; queue; queue = queue->next_busy)
        SIM_REQUIRE(!is_blocked(queue),
                    "the GPU waits for event value %lu, which no committed work will signal",
                    queue->blocked_on->value);
}

void quoin_sim_wait_until_quiet(void) {
    pthread_mutex_lock(&sim_lock);
    while (!is_quiet() || (unhandled && !sim.handlers_held))
        pthread_cond_wait(&sim_changed, &sim_lock);
    pthread_mutex_unlock(&sim_lock);
}

/* ---- Completion ---- */

static void free_contents(sim_commands *self) {
    for (size_t i = 0; i < self->held_count; i++)
        sim_drop(self->held[i]);
    for (size_t i = 0; i < self->count; i++)
        free(self->commands[i].arguments);
    free(self->held);
    free(self->commands);
    self->held = NULL;
    self->commands = NULL;
    self->held_count = self->count = 0;
}

/* Metal does not promise its handlers an autorelease pool. */
static void complete(sim_commands *commands) {
    commands->status = commands->error_code ? SIM_FAILED : SIM_COMPLETED;
    for (size_t i = 0; i < commands->handler_count; i++)
        commands->handlers[i]->invoke(commands->handlers[i], commands);
    free_contents(commands);
}

static void *run_handlers(void *unused) {
    (void)unused;
    pthread_mutex_lock(&sim_lock);
    for (;;) {
        while (!ended)
            pthread_cond_wait(&handler_wake, &sim_lock);
        pthread_mutex_unlock(&sim_lock);
        if (sim.handler_delay_us)
            usleep(sim.handler_delay_us);
        pthread_mutex_lock(&sim_lock);
        while (sim.handlers_held)
            pthread_cond_wait(&sim_changed, &sim_lock);
        sim_commands *round = ended;
        ended = NULL;
        while (round) {
            sim_commands *commands = round;
            round = round->next;
            pthread_mutex_unlock(&sim_lock);
            complete(commands);
            pthread_mutex_lock(&sim_lock);
            commands->queue->uncompleted--;
            unhandled--;
            sim_drop(commands);
        }
        note_progress();
    }
    return NULL;
}

static void start_handlers(void) {
    start_thread(run_handlers, NULL);
}

/* ---- Execution: these hold the lock, but for the work itself ---- */

static void sleep_for(sim_queue *queue, uint64_t span_ns) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    span_ns += (uint64_t)until.tv_nsec;
    until.tv_sec += (time_t)(span_ns / 1000000000);
    until.tv_nsec = (long)(span_ns % 1000000000);
    pthread_cond_timedwait(&queue->wake, &sim_lock, &until);
}

static int wait_for_event(sim_queue *queue, const sim_command *command) {
    uint64_t limit_ns = sim.watchdog_ms * MS_NS, start_ns = sim_now_ns(), waited_ns = 0;
    for (queue->blocked_on = command; is_blocked(queue) && (!limit_ns || waited_ns < limit_ns);) {
        note_progress();
        if (limit_ns)
            sleep_for(queue, limit_ns - waited_ns);
        else
            pthread_cond_wait(&queue->wake, &sim_lock);
        waited_ns = sim_now_ns() - start_ns;
    }
    int code = is_blocked(queue) ? SIM_ERROR_TIMEOUT : 0;
    queue->blocked_on = NULL;
    return code;
}

/* `deadline_ns` is in the thread's processor time, and 0 for none. */
static int run_command(sim_queue *queue, const sim_command *command, uint64_t deadline_ns) {
    if (command->kind == SIM_WAIT)
        return wait_for_event(queue, command);
    if (command->kind == SIM_SIGNAL) {
        command->event->value = QUOIN_MAX(command->event->value, command->value);
        wake_waiters();
        return 0;
    }
    int code = 0;
    pthread_mutex_unlock(&sim_lock);
    if (command->kind == SIM_COPY)
        memcpy(command->to, command->from, command->size);
    else if (command->kind == SIM_FILL)
        memset(command->to, (int)command->value, command->size);
    else
        code = sim_execute(command, deadline_ns);
    if (!code && deadline_ns && sim_thread_time_ns() > deadline_ns)
        code = SIM_ERROR_TIMEOUT;
    pthread_mutex_lock(&sim_lock);
    return code;
}

static void run_first(sim_queue *queue) {
    sim_commands *commands = queue->first;
    bool is_revoked = sim.revoke_after && sim.process_faults >= sim.revoke_after;
    if (!commands->error_code && (is_revoked || queue->faults >= FAULTS_BEFORE_IGNORING))
        commands->error_code = SIM_ERROR_IGNORED;
    uint64_t start_ns = sim_now_ns(), limit_ns = sim.watchdog_ms * MS_NS;
    uint64_t deadline_ns = limit_ns ? sim_thread_time_ns() + limit_ns : 0;
    for (size_t i = 0; i < commands->count && !commands->error_code; i++) {
        commands->error_code = run_command(queue, &commands->commands[i], deadline_ns);
        if (commands->commands[i].kind == SIM_WAIT)
            start_ns = sim_now_ns();
    }
    if (sim.profile->has_times) {
        commands->start_time = (double)start_ns * 1e-9;
        commands->end_time = (double)sim_now_ns() * 1e-9;
    }
    queue->faults += commands->error_code != 0;
    sim.process_faults += commands->error_code != 0;
    queue->first = commands->next;
    commands->next = ended;
    ended = commands;
    unhandled++;
    pthread_cond_signal(&handler_wake);
}

static void *run_queue(void *opaque) {
    sim_queue *queue = opaque;
    pthread_mutex_lock(&sim_lock);
    while (queue->first) {
        run_first(queue);
        if (queue->first)
            continue;
        note_progress();
        sleep_for(queue, IDLE_TIMEOUT_MS * MS_NS);
    }
    sim_queue **link = &busy_queues;
    while (*link != queue)
        link = &(*link)->next_busy;
    *link = queue->next_busy;
    queue->has_thread = false;
    pthread_mutex_unlock(&sim_lock);
    sim_drop(queue);
    return NULL;
}

/* ---- MTLCommandBuffer ---- */

void sim_append(sim_commands *self, sim_command command) {
    self->commands = sim_grow(self->commands, self->count, sizeof command);
    self->commands[self->count++] = command;
}

void sim_keep(sim_commands *self, void *object) {
    self->held = sim_grow(self->held, self->held_count, sizeof object);
    self->held[self->held_count++] = sim_hold(object);
}

void sim_require_between_encoders(const sim_commands *self, const char *selector) {
    SIM_REQUIRE(self->status == SIM_NOT_ENQUEUED, "%s after the command buffer's commit", selector);
    SIM_REQUIRE(!self->has_encoder, "%s while an encoder is open", selector);
}

static void encode_event(sim_commands *self, const char *selector, sim_command command) {
    sim_require_between_encoders(self, selector);
    sim_keep(self, sim_expect(command.event, &event_class, selector));
    sim_append(self, command);
}

static void commands_wait(sim_commands *self, SEL cmd, void *event, uint64_t value) {
    (void)cmd;
    encode_event(self, "encodeWaitForEvent:value:",
                 (sim_command){.kind = SIM_WAIT, .event = event, .value = value});
}

static void commands_signal(sim_commands *self, SEL cmd, void *event, uint64_t value) {
    (void)cmd;
    encode_event(self, "encodeSignalEvent:value:",
                 (sim_command){.kind = SIM_SIGNAL, .event = event, .value = value});
}

static void commands_add_handler(sim_commands *self, SEL cmd, const sim_block *block) {
    (void)cmd;
    SIM_REQUIRE(self->status == SIM_NOT_ENQUEUED,
                "addCompletedHandler: after the command buffer's commit");
    self->handlers = sim_grow(self->handlers, self->handler_count, sizeof(sim_block *));
    self->handlers[self->handler_count++] = sim_copy_block(block);
}

static void commands_commit(sim_commands *self) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_handlers);
    sim_require_between_encoders(self, "commit");
    sim_queue *queue = self->queue;
    pthread_mutex_lock(&sim_lock);
    self->status = SIM_COMMITTED;
    if (sim.fault_countdown > 0 && --sim.fault_countdown == 0) {
        self->error_code = sim.fault_code;
        self->error_text = sim.fault_text;
    }
    *(queue->first ? &queue->last->next : &queue->first) = sim_hold(self);
    queue->last = self;
    if (!queue->has_thread) {
        queue->has_thread = true;
        queue->next_busy = busy_queues;
        busy_queues = queue;
        start_thread(run_queue, sim_hold(queue));
    }
    pthread_cond_signal(&queue->wake);
    pthread_mutex_unlock(&sim_lock);
}

static uint64_t commands_status(sim_commands *self) {
    return (uint64_t)self->status;
}

static void *commands_error(sim_commands *self) {
    if (self->status != SIM_FAILED)
        return NULL;
    const char *text = self->error_text                           ? self->error_text
                       : self->error_code == SIM_ERROR_TIMEOUT    ? "Caused GPU Timeout Error"
                       : self->error_code == SIM_ERROR_PAGE_FAULT ? "Caused GPU Address Fault Error"
                       : self->error_code == SIM_ERROR_IGNORED
                           ? "Ignored (for causing prior/excessive GPU errors)"
                           : "Execution of the command buffer was aborted";
    return sim_autorelease(sim_error_create(self->error_code, text));
}

static double commands_start_time(sim_commands *self) {
    SIM_REQUIRE(self->status >= SIM_COMPLETED, "GPUStartTime read before completion");
    return self->start_time;
}

static double commands_end_time(sim_commands *self) {
    SIM_REQUIRE(self->status >= SIM_COMPLETED, "GPUEndTime read before completion");
    return self->end_time;
}

static void commands_destroy(void *object) {
    sim_commands *self = object;
    if (self->status == SIM_NOT_ENQUEUED) {
        pthread_mutex_lock(&sim_lock);
        self->queue->uncompleted--;
        pthread_mutex_unlock(&sim_lock);
    }
    free_contents(self);
    for (size_t i = 0; i < self->handler_count; i++)
        free(self->handlers[i]);
    free(self->handlers);
    sim_drop(self->queue);
}

static const sim_method commands_methods[] = {
    SIM_METHOD("computeCommandEncoder", sim_compute_encoder, 10, SIM_NULLABLE),
    SIM_METHOD("blitCommandEncoder", sim_blit_encoder, 10, SIM_NULLABLE),
    SIM_METHOD("encodeWaitForEvent:value:", commands_wait, 10, 0),
    SIM_METHOD("encodeSignalEvent:value:", commands_signal, 10, 0),
    SIM_METHOD("addCompletedHandler:", commands_add_handler, 10, 0),
    SIM_METHOD("commit", commands_commit, 10, 0),
    SIM_METHOD("status", commands_status, 10, 0),
    SIM_METHOD("error", commands_error, 10, SIM_NULLABLE),
    SIM_METHOD("GPUStartTime", commands_start_time, 10, 0),
    SIM_METHOD("GPUEndTime", commands_end_time, 10, 0),
    SIM_METHOD("setLabel:", sim_set_label, 10, 0),
    {0}};
static const sim_class commands_class = {"MTLCommandBuffer", sizeof(sim_commands), commands_methods,
                                         NULL, commands_destroy};

/* ---- MTLCommandQueue ---- */

static void *queue_commands(sim_queue *self) {
    pthread_mutex_lock(&sim_lock);
    SIM_REQUIRE(self->uncompleted++ < self->capacity,
                "commandBuffer would block: the queue has %lu uncompleted ones", self->capacity);
    pthread_mutex_unlock(&sim_lock);
    sim_commands *commands = sim_create(&commands_class);
    commands->queue = sim_hold(self);
    return sim_autorelease(commands);
}

static const sim_method queue_methods[] = {
    SIM_METHOD("commandBuffer", queue_commands, 10, SIM_NULLABLE),
    SIM_METHOD("setLabel:", sim_set_label, 10, 0),
    {0}};
static const sim_class queue_class = {"MTLCommandQueue", sizeof(sim_queue), queue_methods, NULL,
                                      NULL};

void *sim_new_queue(void *device, SEL cmd, uint64_t capacity) {
    (void)device, (void)cmd;
    sim_queue *queue = sim_create(&queue_class);
    queue->capacity = capacity;
    pthread_cond_init(&queue->wake, NULL);
    return sim_give(queue);
}
