/* model.c: sets the model up, and runs it on one thread or on several. */
#include <sched.h>

#include "base/os.h"
#include "model_state.h"
#include "runtime/verify.h"

enum { PHASE_STEPS = 2000, FOCUS_STEPS = 250, MAX_THREADS = 8 };

static void use_stream(model *m, size_t index) {
    quoin_stream *previous = m->stream;
    pthread_mutex_lock(&m->world->lock);
    m->stream_index = index;
    m->stream = quoin_stream_retain(m->world->streams[index]);
    pthread_mutex_unlock(&m->world->lock);
    quoin_stream_release(previous);
}

/* A lazy schedule tests the runtime's waits, and an eager one the back end's. With a wait taken
 * away the run goes on past a flaw, since the reads must notice that too. */
static void *run_steps(void *argument) {
    model *m = argument;
    const model_desc *desc = m->desc;
    use_stream(m, 0);
    for (; m->step < desc->steps && !*m->result.mismatch && (desc->removed || !m->result.flaw);
         m->step++) {
        if (m->step % PHASE_STEPS == 0)
            rig_set_schedule(desc->removed               ? RIG_LAZY_ALONE
                             : m->step / PHASE_STEPS % 2 ? RIG_EAGER
                                                         : RIG_LAZY);
        m->is_focused = desc->stops && m->step / FOCUS_STEPS % 4 != 0;
        use_stream(m, pick(m, m->is_focused ? 16 : 2) ? m->stream_index : pick(m, STREAMS));
        take_step(m);
        if (!m->result.flaw)
            m->result.flaw = quoin_device_verify(m->device);
    }
    for (size_t i = 0; i < PENDING_READS; i++)
        finish_read(m, &m->reads[i]);
    return NULL;
}

static world *given_world(fixture *t, const model_desc *desc) {
    world *w = given_memory(t, sizeof *w);
    pthread_mutex_init(&w->lock, NULL);
    w->k = given_kernels(t);
    w->broken = broken_kernel(t->device);
    w->shift = given_kernel(t, "runtime/images.cl", "shift");
    w->ops = quoin_ops_create(t->device, NULL);
    w->is_cpu = strcmp(quoin_device_describe(t->device)->backend, "cpu") == 0;
    if (desc->stops)
        w->stop = given_stop_kernels(t);
    for (size_t i = 0; i < STREAMS; i++)
        expect_success(quoin_stream_create(t->device, NULL, &w->streams[i]));
    return w;
}

static void end_world(model *m) {
    world *w = m->world;
    for (size_t i = 0; i < SLOTS; i++)
        read_span(m, w->slots[i]);
    for (size_t i = 0; i < SLOTS; i++)
        release_span(w->slots[i]);
    for (size_t i = 0; i < STREAMS; i++) {
        quoin_error *error = quoin_stream_sync(w->streams[i]);
        if (quoin_error_code(error) == QUOIN_TIMED_OUT && !m->result.flaw)
            m->result.flaw = "a stream has hung";
        quoin_error_release(error);
        quoin_stream_release(w->streams[i]);
    }
    QUOIN_RELEASE(w->broken, w->ops);
    uint64_t deadline_ns = quoin_now_ns() + patient_device.wait_limit_ns;
    expect_success(quoin_device_wait(m->device));
    while (w->imports && quoin_now_ns() < deadline_ns)
        sched_yield();
    assert_int_equal(w->imports, 0);
    pthread_mutex_destroy(&w->lock);
}

static void add_result(model_result *to, const model_result *from) {
    to->good_reads += from->good_reads;
    to->failed_reads += from->failed_reads;
    to->faults += from->faults;
    to->cancellations += from->cancellations;
    to->flaw = to->flaw ? to->flaw : from->flaw;
    if (!*to->mismatch)
        memcpy(to->mismatch, from->mismatch, sizeof to->mismatch);
}

model_result model_run(fixture *t, const model_desc *desc) {
    size_t count = QUOIN_MAX(desc->threads, 1);
    assert_true(count <= MAX_THREADS);
    world *w = given_world(t, desc);
    model *models = given_memory(t, count * sizeof *models);
    for (size_t i = 0; i < count; i++)
        models[i] = (model){
            .desc = desc, .world = w, .device = t->device, .seed = desc->seed + 1000003 * i};
    use_stream(models, STREAMS - 1);
    for (size_t i = 0; i < SLOTS; i++)
        create_in(models, i);

    pthread_t threads[MAX_THREADS];
    for (size_t i = 1; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_steps, &models[i]), 0);
    run_steps(models);
    for (size_t i = 1; i < count; i++) {
        pthread_join(threads[i], NULL);
        add_result(&models->result, &models[i].result);
    }
    end_world(models);
    for (size_t i = 0; i < count; i++)
        quoin_stream_release(models[i].stream);
    return models->result;
}
