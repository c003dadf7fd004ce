/* device.c: quoin._core.Device. */
#include "watch.h"

enum { MAX_LISTED = 128, LARGEST_BUFFERS = 16 };

PyObject *qpy_list_devices(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    quoin_device_entry *entries = PyMem_Calloc(MAX_LISTED, sizeof *entries);
    if (!entries)
        return PyErr_NoMemory();
    PyThreadState *thread = PyEval_SaveThread();
    size_t count = quoin_device_list(entries, MAX_LISTED);
    PyEval_RestoreThread(thread);
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count && i < MAX_LISTED; i++) {
        PyObject *entry = Py_BuildValue("{sssNsN}", "name", entries[i].name, "present",
                                        PyBool_FromLong(entries[i].present), "reason",
                                        qpy_text(entries[i].reason));
        if (!entry || PyList_Append(list, entry))
            Py_CLEAR(list);
        Py_XDECREF(entry);
    }
    PyMem_Free(entries);
    return list;
}

/* ---- Opening and closing ---- */

static PyObject *device_open(PyObject *type, PyObject *args) {
    quoin_device_desc desc = {
        .print = qpy_inbox_print, .interrupt = qpy_check_signals, .failure = qpy_failures_add};
    unsigned long long number, budget, limit_ns;
    int has_log, level;
    if (!PyArg_ParseTuple(args, "KkzKO&O&O&Kpi", &number, &qpy_main_thread, &desc.name, &budget,
                          qpy_optional_bytes, &desc.cache_dir, qpy_optional_bytes, &desc.trace_path,
                          qpy_optional_bytes, &desc.cc, &limit_ns, &has_log, &level))
        return NULL;
    desc.user = (void *)(uintptr_t)number;
    desc.memory_budget = budget;
    desc.wait_limit_ns = limit_ns;
    desc.log = has_log ? qpy_inbox_log : NULL;
    desc.log_level = (quoin_log_level)level;
    qpy_device *self = (qpy_device *)PyType_GenericAlloc((PyTypeObject *)type, 0);
    if (!self)
        return NULL;
    self->forks = qpy_forks;
    self->number = (uintptr_t)number;
    PyThreadState *thread = PyEval_SaveThread();
    quoin_error *error = quoin_device_open(&desc, &self->handle);
    self->ops = quoin_ops_create(self->handle, &(quoin_ops_desc){.refusals_keep_outputs = true});
    PyEval_RestoreThread(thread);
    if (!self->ops) {
        Py_DECREF((PyObject *)self);
        return error ? qpy_raise(error) : PyErr_NoMemory();
    }
    const quoin_device_info *info = quoin_device_describe(self->handle);
    self->is_cpu = strcmp(info->backend, "cpu") == 0;
    self->gpu = strcmp(info->backend, "cuda") ? -1 : atoi(info->name + strlen("cuda:"));
    return (PyObject *)self;
}

/* Gives work that nobody can observe a moment to end, since it may print, and then cancels it. Says
 * whether it has ended. */
static bool end_work(quoin_device *device, uint64_t grace_ns) {
    quoin_error *error = quoin_device_wait_for(device, grace_ns);
    if (quoin_error_code(error) == QUOIN_TIMED_OUT) {
        quoin_error_release(error);
        quoin_device_cancel(device);
        error = quoin_device_wait_for(device, grace_ns);
    }
    bool has_ended = quoin_error_code(error) != QUOIN_TIMED_OUT;
    quoin_error_release(error);
    return has_ended;
}

/* A device whose work cannot be stopped stays open, since closing it would never return. */
static void device_dealloc(PyObject *object) {
    qpy_device *self = (qpy_device *)object;
    PyTypeObject *type = Py_TYPE(object);
    qpy_lanes_close(self);
    PyThreadState *thread = PyEval_SaveThread();
    if (self->handle && end_work(self->handle, QPY_GRACE_NS))
        QUOIN_RELEASE(self->ops, self->handle);
    qpy_failures_drop(self);
    PyEval_RestoreThread(thread);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF((PyObject *)type);
}

static PyObject *device_end_work(PyObject *object, PyObject *unused) {
    (void)unused;
    qpy_device *self = (qpy_device *)object;
    qpy_watches_collect(self);
    qpy_section section;
    qpy_section_begin(&section, self);
    end_work(self->handle, QPY_GRACE_NS);
    if (!qpy_section_end(&section) || !qpy_watches_check(self))
        return NULL;
    return Py_NewRef(Py_None);
}

static PyObject *device_make_default(PyObject *object, PyObject *unused) {
    (void)unused;
    ((qpy_device *)object)->is_default = true;
    return Py_NewRef(Py_None);
}

/* ---- Work and memory ---- */

static PyObject *device_sync(PyObject *object, PyObject *args) {
    qpy_device *device = (qpy_device *)object;
    unsigned long long limit_ns;
    if (!PyArg_ParseTuple(args, "K", &limit_ns))
        return NULL;
    qpy_section section;
    qpy_section_begin(&section, device);
    quoin_error *error = quoin_device_wait_for(device->handle, limit_ns);
    bool ok = qpy_section_finish(&section, error) && qpy_watches_check(device) &&
              qpy_failures_check(device);
    return ok ? Py_NewRef(Py_None) : NULL;
}

static PyObject *device_cancel(PyObject *object, PyObject *unused) {
    (void)unused;
    PyThreadState *thread = PyEval_SaveThread();
    quoin_device_cancel(((qpy_device *)object)->handle);
    PyEval_RestoreThread(thread);
    return Py_NewRef(Py_None);
}

static PyObject *device_cleanup(PyObject *object, PyObject *unused) {
    (void)unused;
    qpy_device *self = (qpy_device *)object;
    qpy_inbox_deliver();
    qpy_watches_collect(self);
    qpy_section section;
    qpy_section_begin(&section, self);
    quoin_error *error = quoin_memory_cleanup(self->handle);
    return qpy_section_finish(&section, error) ? Py_NewRef(Py_None) : NULL;
}

/* ---- Reports, as dictionaries ---- */

#define NUMBER(from, field) #field, (unsigned long long)(from).field

static PyObject *device_info(PyObject *object, PyObject *unused) {
    (void)unused;
    const quoin_device_info info = *quoin_device_describe(((qpy_device *)object)->handle);
    const uint32_t *size = info.max_group_size, *groups = info.max_groups;
    return Py_BuildValue(
        "{sssssNsNsN sKsKsKsK s(III)s(III) sKsKsKsKsK}", "name", info.name, "backend", info.backend,
        "description", qpy_text(info.description), "vendor", qpy_text(info.vendor), "toolchain",
        qpy_text(info.toolchain), NUMBER(info, features), NUMBER(info, compute_units),
        NUMBER(info, sub_group_size), NUMBER(info, max_group_items), "max_group_size", size[0],
        size[1], size[2], "max_groups", groups[0], groups[1], groups[2],
        NUMBER(info, max_local_bytes), NUMBER(info, max_private_bytes), NUMBER(info, memory_bytes),
        NUMBER(info, memory_budget), NUMBER(info, max_buffer_bytes));
}

static PyObject *device_stats(PyObject *object, PyObject *unused) {
    (void)unused;
    PyThreadState *thread = PyEval_SaveThread();
    quoin_stats stats = quoin_device_stats(((qpy_device *)object)->handle);
    PyEval_RestoreThread(thread);
    return Py_BuildValue("{sKsKsKsK}", NUMBER(stats, launches), NUMBER(stats, batches),
                         NUMBER(stats, compilations), NUMBER(stats, cache_hits));
}

static PyObject *list_buffers(const quoin_buffer_usage *buffers, size_t count) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *entry =
            Py_BuildValue("(NK)", qpy_text(buffers[i].label), (unsigned long long)buffers[i].size);
        if (!entry || PyList_SetItem(list, (Py_ssize_t)i, entry))
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *device_memory(PyObject *object, PyObject *unused) {
    (void)unused;
    qpy_device *self = (qpy_device *)object;
    qpy_inbox_deliver();
    qpy_watches_collect(self);
    quoin_buffer_usage largest[LARGEST_BUFFERS];
    PyThreadState *thread = PyEval_SaveThread();
    quoin_memory_usage usage = quoin_memory_report(self->handle);
    size_t count = quoin_memory_report_largest(self->handle, largest, LARGEST_BUFFERS);
    PyEval_RestoreThread(thread);
    return Py_BuildValue("{sKsKsKsKsKsKsKsN}", NUMBER(usage, live_bytes),
                         NUMBER(usage, reserved_bytes), NUMBER(usage, peak_reserved_bytes),
                         NUMBER(usage, relocated_bytes), NUMBER(usage, scratch_bytes),
                         NUMBER(usage, staging_bytes), NUMBER(usage, threads), "largest",
                         list_buffers(largest, count));
}

static PyObject *get_is_inherited(PyObject *object, void *unused) {
    (void)unused;
    return PyBool_FromLong(qpy_is_inherited((qpy_device *)object));
}

static PyObject *get_gpu(PyObject *object, void *unused) {
    (void)unused;
    return PyLong_FromLong(((qpy_device *)object)->gpu);
}

static PyMethodDef methods[] = {
    {"_open", device_open, METH_VARARGS | METH_CLASS, NULL},
    {"_end_work", device_end_work, METH_NOARGS, NULL},
    {"_sync", device_sync, METH_VARARGS, NULL},
    {"_cancel", device_cancel, METH_NOARGS, NULL},
    {"_make_default", device_make_default, METH_NOARGS, NULL},
    {"_cleanup", device_cleanup, METH_NOARGS, NULL},
    {"_info", device_info, METH_NOARGS, NULL},
    {"_stats", device_stats, METH_NOARGS, NULL},
    {"_memory", device_memory, METH_NOARGS, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {"_is_inherited", .get = get_is_inherited},
    {"_gpu", .get = get_gpu},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, device_dealloc}, {Py_tp_methods, methods}, {Py_tp_getset, properties}, {0}};

PyType_Spec qpy_device_spec = {"quoin._core.Device", sizeof(qpy_device), 0,
                               Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
