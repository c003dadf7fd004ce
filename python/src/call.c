#include "call.h"

/* As keys of a tensor's streams. The last stands for a library whose streams cannot be known. */
enum { LEGACY_STREAM = 1, PER_THREAD_STREAM = 2, UNKNOWN_STREAM = -1 };
enum { MAX_STREAMS = 64 };

/* ---- Arrays ---- */

bool qpy_call_set_stream(qpy_call *call, PyObject *stream) {
    if (stream == Py_None)
        return true;
    if (!PyObject_TypeCheck(stream, qpy_stream_type))
        return qpy_refuse("stream must be a quoin.Stream, not %R", Py_TYPE(stream));
    call->stream = (qpy_stream *)stream;
    return true;
}

static qpy_operand *next_operand(qpy_call *call) {
    if (!call->watch) {
        call->watch = PyMem_Malloc(sizeof *call->watch + call->capacity * sizeof(qpy_operand));
        if (!call->watch)
            return (qpy_operand *)PyErr_NoMemory();
        *call->watch = (qpy_watch){0};
    }
    assert(call->watch->count < call->capacity);
    return &call->watch->operands[call->watch->count];
}

bool qpy_call_add(qpy_call *call, PyObject *array, const char *what, quoin_buffer **slot,
                  qpy_operand **operand) {
    qpy_buffer *ours = PyObject_TypeCheck(array, qpy_buffer_type) ? (qpy_buffer *)array : NULL;
    /* Imported host memory suits any device, as any host array does. */
    if (ours && !(ours->root->lender && ours->root->is_on_host)) {
        if (call->device && call->device != ours->base.device)
            return qpy_refuse("%s is on %R, but the call runs on %R; quoin.array(x, device=...) "
                              "copies an array",
                              what, ours->base.device, call->device);
        call->device = ours->base.device;
    }
    *operand = NULL;
    if (ours && !qpy_is_shared(ours)) {
        *slot = ours->handle;
        return true;
    }
    qpy_operand *added = next_operand(call);
    if (!added || !(ours ? qpy_tensor_of_shared(&added->tensor, ours)
                         : qpy_tensor_borrow(&added->tensor, array, what)))
        return false;
    added->ours = ours;
    added->slot = slot;
    added->is_written = added->is_overwritten = added->is_copy = false;
    added->alignment = 1;
    added->buffer = NULL;
    call->watch->count++;
    *operand = added;
    return true;
}

bool qpy_operand_write(qpy_operand *operand, const char *what) {
    if (!operand)
        return true;
    if (operand->tensor.is_read_only)
        return qpy_refuse("%s is written, but the array is read-only", what);
    if (operand->tensor.is_repeated)
        return qpy_refuse("%s is written, but all its elements are at one address", what);
    operand->is_written = true;
    return true;
}

/* ---- The device ---- */

static int first_gpu(const qpy_watch *watch) {
    for (size_t i = 0; watch && i < watch->count; i++)
        if (watch->operands[i].tensor.gpu != QPY_HOST)
            return watch->operands[i].tensor.gpu;
    return QPY_HOST;
}

/* Borrowed: quoin._device keeps the shared devices open. */
static qpy_device *shared_device(int gpu) {
    PyObject *device = qpy_call_python("quoin._device", "device_for", "(i)", gpu);
    Py_XDECREF(device);
    return (qpy_device *)device;
}

bool qpy_call_choose_device(qpy_call *call, qpy_device *home, bool is_bound) {
    qpy_device *named = call->stream ? call->stream->base.device : NULL;
    if (named && call->device && named != call->device)
        return qpy_refuse("the stream is of %R, but the arrays are on %R", named, call->device);
    if (named || call->device) {
        call->device = named ? named : call->device;
        return true;
    }
    int gpu = first_gpu(call->watch);
    qpy_stream *current = is_bound ? NULL : qpy_current_stream();
    if (current && (gpu == QPY_HOST || gpu == current->base.device->gpu))
        call->device = current->base.device;
    else if (is_bound ||
             (home->is_default && !qpy_is_inherited(home) && (gpu == QPY_HOST || gpu == home->gpu)))
        call->device = home;
    else
        call->device = shared_device(gpu);
    return call->device;
}

/* ---- Running ---- */

typedef struct run {
    qpy_call *call;
    quoin_stream *stream;
    void *natives[MAX_STREAMS]; /* the other libraries' streams */
    size_t native_count;
    bool writes_shared;
    bool must_finish; /* the caller could not otherwise tell when its output is ready */
    quoin_code code;
    quoin_error *error;
} run;

static bool add_native(run *r, intptr_t handle) {
    void *native = (void *)(handle ? handle : LEGACY_STREAM);
    for (size_t i = 0; i < r->native_count; i++)
        if (r->natives[i] == native)
            return true;
    if (r->native_count == MAX_STREAMS)
        return qpy_refuse("the arrays are in use on more than %d CUDA streams", MAX_STREAMS);
    r->natives[r->native_count++] = native;
    return true;
}

static bool plan_operand(run *r, const qpy_operand *operand) {
    const qpy_tensor *tensor = &operand->tensor;
    r->writes_shared |= operand->is_written;
    if (tensor->gpu == QPY_HOST) {
        r->must_finish |= operand->is_written;
        return true;
    }
    if (tensor->gpu != r->call->device->gpu)
        return qpy_refuse("a tensor is on cuda:%d, but the call runs on %R", tensor->gpu,
                          r->call->device);
    if (!tensor->streams)
        return add_native(r, (intptr_t)tensor->stream);
    PyObject *key;
    for (Py_ssize_t at = 0; PyDict_Next(tensor->streams, &at, &key, NULL);) {
        intptr_t handle = PyLong_AsSsize_t(key);
        r->must_finish |= handle == UNKNOWN_STREAM && operand->is_written;
        if (handle == UNKNOWN_STREAM ? PyErr_Occurred() != NULL : !add_native(r, handle))
            return false;
    }
    return true;
}

/* Keeps the first error, and consumes any later one. */
static void note(run *r, quoin_error *error) {
    if (r->code) {
        quoin_error_release(error);
    } else {
        r->code = quoin_error_code(error);
        r->error = error;
    }
}

static void do_work(run *r, qpy_work *work, void *context) {
    r->code = work(context, r->stream, &r->error);
    if (qpy_is_late_failure(r->code) && !r->call->observes && !r->writes_shared) {
        quoin_error_release(r->error);
        r->error = NULL;
        r->code = QUOIN_OK;
    }
}

static bool is_in_place(const qpy_watch *watch, bool on_host) {
    for (const qpy_operand *it = watch->operands; it < watch->operands + watch->count; it++)
        if (it->buffer && !it->is_copy && (!on_host || it->tensor.gpu == QPY_HOST))
            return true;
    return false;
}

/* Work that outlasts the wait limit must not go on in the caller's memory. */
static void wait_for_marker(run *r) {
    qpy_watch *watch = r->call->watch;
    quoin_error *error = quoin_marker_wait(watch->marker);
    if (quoin_marker_poll(watch->marker)) {
        quoin_error_release(error);
        return;
    }
    note(r, error);
    if (is_in_place(watch, true)) {
        quoin_stream_cancel(r->stream);
        quoin_error_release(quoin_marker_wait_for(watch->marker, QPY_GRACE_NS));
    }
}

static void do_shared_work(run *r, qpy_work *work, void *context) {
    qpy_watch *watch = r->call->watch;
    for (size_t i = 0; i < r->native_count && !r->code; i++)
        note(r, quoin_stream_wait_native(r->stream, r->natives[i]));
    if (r->code)
        return;
    quoin_error *error = NULL;
    if (!qpy_bind(watch, r->call->device, r->stream, &error))
        r->code = QUOIN_OUT_OF_MEMORY;
    note(r, error);
    if (!r->code)
        do_work(r, work, context);
    for (size_t i = 0; i < r->native_count; i++)
        note(r, quoin_stream_signal_native(r->stream, r->natives[i]));

    if (is_in_place(watch, false) && !(watch->marker = quoin_marker_create(r->stream, NULL)))
        note(r, quoin_device_wait(r->call->device->handle));
    else if (is_in_place(watch, true) || (watch->marker && r->call->waits_for_all))
        wait_for_marker(r);
    if (r->must_finish && !r->code)
        note(r, qpy_unbind(watch, r->stream));
}

/* With no stream named, work on a GPU's tensors goes on their library's own stream. */
static qpy_lane *choose_stream(run *r) {
    qpy_call *call = r->call;
    qpy_stream *named = call->stream ? call->stream : qpy_current_stream();
    if (named && named->base.device == call->device)
        r->stream = named->handle;
    else if (!r->native_count || r->natives[0] == (void *)PER_THREAD_STREAM)
        r->stream = quoin_device_stream(call->device->handle);
    else
        return qpy_lane_enter(call->device, NULL, r->natives[0], &call->code);
    if (!r->stream)
        PyErr_NoMemory();
    return r->stream && call->watch ? qpy_lane_enter(call->device, r->stream, NULL, &call->code)
                                    : NULL;
}

static void leave_lane(run *r, qpy_lane *lane, bool has_raised) {
    qpy_call *call = r->call;
    qpy_watch *watch = call->watch;
    bool is_pending = watch->marker && r->native_count;
    if (!is_pending && watch->marker)
        is_pending = !quoin_marker_poll(watch->marker);
    if (is_pending) {
        watch->is_reported = has_raised || r->must_finish;
        watch->letter = call->letter;
        call->letter = NULL;
        call->watch = NULL;
    }
    qpy_lane_leave(lane, is_pending ? watch : NULL);
}

bool qpy_call_run(qpy_call *call, qpy_work *work, void *context) {
    run r; /* too large to clear */
    r.call = call;
    r.stream = NULL;
    r.native_count = 0;
    r.writes_shared = r.must_finish = false;
    r.code = QUOIN_OK;
    r.error = NULL;
    if (qpy_is_inherited(call->device))
        return qpy_raise(quoin_device_wait(call->device->handle));
    for (size_t i = 0; call->watch && i < call->watch->count; i++)
        if (!plan_operand(&r, &call->watch->operands[i]))
            return false;
    if (!call->is_quiet && qpy_watches_are_due(call->device) && !qpy_watches_check(call->device))
        return false;
    qpy_lane *lane = choose_stream(&r);
    if (lane)
        r.stream = lane->stream;
    else if (!r.stream || call->watch)
        return false;

    qpy_section section;
    qpy_section_begin(&section, call->device);
    if (lane)
        do_shared_work(&r, work, context);
    else
        do_work(&r, work, context);
    bool ok = qpy_section_end(&section);

    call->code = r.code;
    if (!ok && r.error)
        quoin_error_release(qpy_failures_take(call->device, r.error));
    if (!ok)
        quoin_error_release(r.error);
    else if (r.error)
        ok = qpy_raise_once(call->device, r.error);
    else if (r.code)
        ok = qpy_raise_text(r.code, qpy_text(quoin_code_name(r.code)));
    if (lane)
        leave_lane(&r, lane, !ok);
    return ok && (!(call->observes || r.must_finish) || qpy_watches_check(call->device));
}
