/* PyTorch's tensors are read through DLPack's C interface, which runs no Python code. Anything else
 * gives a buffer, or a capsule by way of quoin._frameworks. The capsule is never marked as used, so
 * its own destructor gives the memory back. */
#include "tensor.h"

static const dl_type dl_types[] = {
    [QUOIN_TYPE_CHAR] = {DL_INT, 8, 1},     [QUOIN_TYPE_UCHAR] = {DL_UINT, 8, 1},
    [QUOIN_TYPE_SHORT] = {DL_INT, 16, 1},   [QUOIN_TYPE_USHORT] = {DL_UINT, 16, 1},
    [QUOIN_TYPE_INT] = {DL_INT, 32, 1},     [QUOIN_TYPE_UINT] = {DL_UINT, 32, 1},
    [QUOIN_TYPE_LONG] = {DL_INT, 64, 1},    [QUOIN_TYPE_ULONG] = {DL_UINT, 64, 1},
    [QUOIN_TYPE_HALF] = {DL_FLOAT, 16, 1},  [QUOIN_TYPE_BFLOAT] = {DL_BFLOAT, 16, 1},
    [QUOIN_TYPE_FLOAT] = {DL_FLOAT, 32, 1}, [QUOIN_TYPE_DOUBLE] = {DL_FLOAT, 64, 1},
    [QPY_BOOL] = {DL_BOOL, 8, 1},
};

dl_type qpy_dl_type(int type) {
    return dl_types[type];
}

/* 0 if there is none. */
static int find_type(int code, size_t bytes) {
    for (int type = QUOIN_TYPE_CHAR; type <= QPY_BOOL; type++)
        if (dl_types[type].code == code && dl_types[type].bits == 8 * bytes)
            return type;
    return 0;
}

static bool set_type(qpy_tensor *tensor, int code, size_t bytes) {
    int type = find_type(code, bytes);
    tensor->is_bool = type == QPY_BOOL;
    tensor->layout.type = tensor->is_bool ? QUOIN_TYPE_UCHAR : (quoin_type)type;
    tensor->layout.element_size = bytes;
    tensor->complex_part = code == DL_COMPLEX ? (quoin_type)find_type(DL_FLOAT, bytes / 2) : 0;
    return type || tensor->complex_part;
}

bool qpy_tensor_measure(qpy_tensor *tensor) {
    quoin_layout *layout = &tensor->layout;
    size_t count = 1, reach = 1, step;
    bool is_empty = false, overflows = false, has_stride = false;
    tensor->is_packed = true;
    for (size_t axis = layout->rank; axis-- > 0;) {
        if (layout->shape[axis] == 1)
            layout->strides[axis] = count;
        is_empty |= !layout->shape[axis];
        has_stride |= layout->strides[axis] != 0;
        tensor->is_packed &= layout->strides[axis] == count;
        overflows |=
            __builtin_mul_overflow(count, layout->shape[axis], &count) ||
            __builtin_mul_overflow(layout->shape[axis] - 1, layout->strides[axis], &step) ||
            __builtin_add_overflow(reach, step, &reach);
    }
    tensor->is_packed |= is_empty;
    tensor->is_repeated = !has_stride && count > 1;
    tensor->span = 0;
    return is_empty ||
           !(overflows || __builtin_mul_overflow(reach, layout->element_size, &tensor->span));
}

static bool check_rank(int rank, const char *what) {
    return (rank >= 0 && rank <= QUOIN_MAX_RANK) ||
           qpy_refuse("%s has %d axes; the limit is %d", what, rank, QUOIN_MAX_RANK);
}

/* The stride is in elements, or in bytes if the unit is an element's size. */
static bool set_axis(qpy_tensor *tensor, int64_t extent, int64_t stride, int64_t unit,
                     const char *what) {
    if (extent < 0 || (extent > 1 && (stride < 0 || stride % unit)))
        return qpy_refuse("%s has a stride that is negative, or no whole number of elements; pass "
                          "a contiguous copy",
                          what);
    quoin_layout *layout = &tensor->layout;
    layout->shape[layout->rank] = (size_t)extent;
    layout->strides[layout->rank++] = extent > 1 ? (size_t)(stride / unit) : 0;
    return true;
}

/* ---- The buffer protocol ---- */

/* Whether a record holds only numbers in our byte order. Its fields' names stand between colons. */
static bool is_plain_record(const char *format) {
    for (bool in_name = false; *format; format++) {
        in_name ^= *format == ':';
        if (!in_name && strchr("O&>!", *format))
            return false;
    }
    return true;
}

static bool set_format(qpy_tensor *tensor, const char *format, size_t bytes) {
    format += *format && strchr(bytes == 1 ? "@=<>!" : "@=<", *format);
    if (format[0] == 'T') {
        tensor->layout.element_size = bytes;
        return bytes && is_plain_record(format);
    }
    if (format[0] == 'Z')
        return set_type(tensor, DL_COMPLEX, bytes);
    static const char *const letters[] = {
        [DL_INT] = "cbhilqn", [DL_UINT] = "BHILQN", [DL_FLOAT] = "efd", [DL_BOOL] = "?"};
    for (int code = 0; format[0] && !format[1] && code < (int)QPY_COUNT(letters); code++)
        if (letters[code] && strchr(letters[code], format[0]))
            return set_type(tensor, code, bytes);
    return false;
}

static bool read_view(qpy_tensor *tensor, const Py_buffer *view, const char *what) {
    if (!set_format(tensor, view->format, (size_t)view->itemsize))
        return qpy_refuse("%s has elements of the format '%s', which no kernel can use", what,
                          view->format);
    bool ok = check_rank(view->ndim, what);
    for (int axis = 0; ok && axis < view->ndim; axis++)
        ok = set_axis(tensor, view->shape[axis], view->strides[axis], view->itemsize, what);
    tensor->address = (uintptr_t)view->buf;
    tensor->is_read_only = view->readonly;
    return ok;
}

/* The owner is a memoryview, which holds the buffer for as long as it lives. */
static bool read_buffer(qpy_tensor *tensor, const char *what) {
    Py_buffer view;
    if (PyObject_GetBuffer(tensor->owner, &view, PyBUF_RECORDS_RO))
        return false;
    bool ok = read_view(tensor, &view, what);
    PyBuffer_Release(&view);
    return ok;
}

/* ---- DLPack ---- */

static bool read_dl_tensor(qpy_tensor *tensor, const dl_tensor *from, const char *what) {
    if (from->device_type == DL_CUDA || from->device_type == DL_CUDA_MANAGED)
        tensor->gpu = from->device_id;
    else if (from->device_type != DL_CPU && from->device_type != DL_CUDA_HOST)
        return qpy_refuse("%s is neither in host memory nor on an NVIDIA GPU: its DLPack device "
                          "type is %d",
                          what, (int)from->device_type);
    if (from->type.lanes != 1 || from->type.bits % 8 ||
        !set_type(tensor, from->type.code, from->type.bits / 8))
        return qpy_refuse("%s has elements that no kernel can use: DLPack's type %d, of %d bits",
                          what, (int)from->type.code, from->type.bits * from->type.lanes);
    if (!check_rank(from->rank, what))
        return false;
    for (int axis = 0; axis < from->rank; axis++) {
        uint64_t packed = 1;
        for (int inner = axis + 1; !from->strides && inner < from->rank; inner++)
            packed *= (uint64_t)from->shape[inner];
        int64_t stride = from->strides ? from->strides[axis] : (int64_t)packed;
        if (!set_axis(tensor, from->shape[axis], stride, 1, what))
            return false;
    }
    tensor->address = from->data ? (uintptr_t)from->data + from->byte_offset : 0;
    return true;
}

static bool read_capsule(qpy_tensor *tensor, const char *what) {
    if (!PyCapsule_IsValid(tensor->owner, DL_VERSIONED_CAPSULE)) {
        const dl_managed *managed = PyCapsule_GetPointer(tensor->owner, DL_CAPSULE);
        return managed && read_dl_tensor(tensor, &managed->tensor, what);
    }
    const dl_versioned *managed = PyCapsule_GetPointer(tensor->owner, DL_VERSIONED_CAPSULE);
    if (managed->version.major != DL_MAJOR)
        return qpy_refuse("%s comes in version %u of DLPack", what, managed->version.major);
    /* A write to a copy would never reach the caller's array. */
    tensor->is_read_only = managed->flags & (DL_READ_ONLY | DL_IS_COPIED);
    return read_dl_tensor(tensor, &managed->tensor, what);
}

static bool borrow_capsule(qpy_tensor *tensor, PyObject *object, const char *what) {
    PyObject *pair = qpy_call_python("quoin._frameworks", "borrow", "(Os)", object, what);
    if (!pair)
        return false;
    tensor->owner = Py_NewRef(PyTuple_GetItem(pair, 0));
    tensor->streams = Py_NewRef(PyTuple_GetItem(pair, 1));
    Py_DECREF(pair);
    return read_capsule(tensor, what);
}

/* ---- PyTorch ---- */

static const dl_exchange *exchange_in(PyObject *capsule) {
    const dl_exchange *api = PyCapsule_IsValid(capsule, DL_EXCHANGE_CAPSULE)
                                 ? PyCapsule_GetPointer(capsule, DL_EXCHANGE_CAPSULE)
                                 : NULL;
    while (api && api->version.major != DL_MAJOR)
        api = api->older;
    return api && api->borrow ? api : NULL;
}

typedef struct array_type {
    PyObject *type;         /* owned */
    const dl_exchange *api; /* NULL for a type that is not PyTorch's, or whose version has none */
    bool needs_check;       /* by check_values, for each array */
} array_type;

static bool classify(PyTypeObject *type, array_type *found) {
    static array_type known[8];
    static size_t next;
    for (size_t i = 0; i < QPY_COUNT(known); i++) {
        if (known[i].type == (PyObject *)type) {
            *found = known[i];
            return true;
        }
    }
    PyObject *pair = qpy_call_python("quoin._frameworks", "classify", "(O)", type);
    if (!pair)
        return false;
    *found = (array_type){Py_NewRef((PyObject *)type), exchange_in(PyTuple_GetItem(pair, 0)),
                          PyTuple_GetItem(pair, 1) == Py_True};
    size_t slot = next++ % QPY_COUNT(known);
    PyObject *old = known[slot].type;
    known[slot] = *found;
    Py_XDECREF(old);
    Py_DECREF(pair);
    return true;
}

static bool check_values(PyObject *object, const char *what) {
    PyObject *none = qpy_call_python("quoin._frameworks", "check_values", "(Os)", object, what);
    Py_XDECREF(none);
    return none;
}

/* PyTorch may negate or conjugate a tensor only by a flag, which DLPack does not carry. */
static bool check_flag(PyObject *object, PyObject **name, const char *method, const char *what) {
    if (!*name && !(*name = PyUnicode_InternFromString(method)))
        return false;
    PyObject *answer = PyObject_CallMethodObjArgs(object, *name, NULL);
    bool ok = answer == Py_False;
    if (answer && !ok)
        qpy_refuse("the memory of %s does not hold its values, since %s() is true; pass a clone",
                   what, method);
    Py_XDECREF(answer);
    return ok;
}

/* PyTorch's own message for a sparse or a meta tensor has a C++ stack in it. */
static bool refuse_for_torch(const char *what) {
    if (!PyErr_ExceptionMatches(PyExc_RuntimeError) && !PyErr_ExceptionMatches(PyExc_BufferError))
        return false;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    Py_XDECREF(qpy_call_python("quoin._frameworks", "refuse", "(sO)", what, value ? value : type));
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    return false;
}

/* An address that is no higher than this may be only an offset, in a tensor without storage. */
#define MAX_OFFSET (UINT64_C(1) << 40)

static bool borrow_from_torch(qpy_tensor *tensor, PyObject *object, const dl_exchange *api,
                              const char *what) {
    static PyObject *is_neg, *is_conj;
    dl_tensor from;
    tensor->owner = Py_NewRef(object);
    return check_flag(object, &is_neg, "is_neg", what) &&
           (api->borrow(object, &from) == 0 || refuse_for_torch(what)) &&
           read_dl_tensor(tensor, &from, what) &&
           (tensor->address > MAX_OFFSET || check_values(object, what)) &&
           (!tensor->complex_part || check_flag(object, &is_conj, "is_conj", what)) &&
           (tensor->gpu == QPY_HOST ||
            api->current_stream(DL_CUDA, tensor->gpu, &tensor->stream) == 0);
}

/* torch_stream(capsule, gpu): PyTorch's current stream, or None if the capsule does not tell. */
PyObject *qpy_torch_stream(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *capsule;
    int gpu;
    void *stream;
    if (!PyArg_ParseTuple(args, "Oi", &capsule, &gpu))
        return NULL;
    const dl_exchange *api = exchange_in(capsule);
    if (!api)
        return Py_NewRef(Py_None);
    return api->current_stream(DL_CUDA, gpu, &stream) ? NULL : PyLong_FromVoidPtr(stream);
}

/* ---- Any object ---- */

static bool read_by_protocol(qpy_tensor *tensor, PyObject *object, const char *what) {
    if (PyObject_CheckBuffer(object) && (tensor->owner = PyMemoryView_FromObject(object)) != NULL)
        return read_buffer(tensor, what);
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
        return false;
    PyErr_Clear(); /* an array on a GPU may have the protocol, and refuse it */
    return borrow_capsule(tensor, object, what);
}

static bool read_object(qpy_tensor *tensor, PyObject *object, const char *what) {
    array_type type;
    if (!classify(Py_TYPE(object), &type))
        return false;
    if (type.api)
        return borrow_from_torch(tensor, object, type.api, what);
    return read_by_protocol(tensor, object, what) &&
           (!type.needs_check || check_values(object, what));
}

bool qpy_tensor_borrow(qpy_tensor *tensor, PyObject *object, const char *what) {
    *tensor = (qpy_tensor){.gpu = QPY_HOST};
    bool ok = read_object(tensor, object, what);
    /* CuPy exports a negative stride as a huge one. */
    if (ok && (!qpy_tensor_measure(tensor) || tensor->span > UINT64_MAX - tensor->address))
        ok = qpy_refuse("%s has a stride that is negative, or too large; pass a contiguous copy",
                        what);
    if (ok && tensor->span && !tensor->address)
        ok = qpy_refuse("%s has no memory", what);
    if (!ok)
        qpy_tensor_release(tensor);
    return ok;
}

bool qpy_tensor_of_shared(qpy_tensor *tensor, qpy_buffer *buffer) {
    qpy_buffer *root = buffer->root;
    *tensor = (qpy_tensor){.layout = quoin_buffer_layout(buffer->handle),
                           .is_bool = buffer->is_bool,
                           .is_read_only = root->is_read_only,
                           .gpu = root->is_on_host ? QPY_HOST : root->base.device->gpu,
                           .address = root->address + buffer->offset};
    qpy_tensor_measure(tensor);
    if (!root->is_on_host &&
        !(tensor->streams =
              qpy_call_python("quoin._frameworks", "streams_around", "(Oi)", root, tensor->gpu)))
        return false;
    tensor->owner = Py_NewRef((PyObject *)buffer);
    return true;
}

void qpy_tensor_release(qpy_tensor *tensor) {
    Py_CLEAR(tensor->owner);
    Py_CLEAR(tensor->streams);
}

PyObject *qpy_sizes(const size_t *sizes, size_t count) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *size = PyLong_FromSize_t(sizes[i]);
        if (!size || PyTuple_SetItem(tuple, (Py_ssize_t)i, size))
            Py_CLEAR(tuple);
    }
    return tuple;
}

/* describe(object, what): its shape, type and GPU, and whether it is packed. */
PyObject *qpy_describe(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *object;
    const char *what;
    qpy_tensor tensor;
    if (!PyArg_ParseTuple(args, "Os", &object, &what) || !qpy_tensor_borrow(&tensor, object, what))
        return NULL;
    qpy_tensor_release(&tensor);
    if (!tensor.layout.type)
        return qpy_refuse("%s holds records or complex numbers; view it as real numbers", what);
    return Py_BuildValue("(NiiN)", qpy_sizes(tensor.layout.shape, tensor.layout.rank),
                         tensor.is_bool ? QPY_BOOL : (int)tensor.layout.type, tensor.gpu,
                         PyBool_FromLong(tensor.is_packed));
}
