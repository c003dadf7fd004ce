#include "arguments.h"

#include <math.h>

/* Clears an exception that only says that a value is no such number. False if another is set. */
static bool forgive_bad_number(void) {
    if (PyErr_ExceptionMatches(PyExc_TypeError) || PyErr_ExceptionMatches(PyExc_OverflowError))
        PyErr_Clear();
    return !PyErr_Occurred();
}

/* ---- The grid ---- */

static bool parse_size(PyObject *number, const char *keyword, size_t *size) {
    Py_ssize_t value = PyNumber_AsSsize_t(number, PyExc_OverflowError);
    *size = (size_t)value;
    if (value >= 0)
        return true;
    return forgive_bad_number() &&
           qpy_refuse("%s takes integers that are not negative and fit int64, but was given %R",
                      keyword, number);
}

/* Gives how many sizes there are, or 0 after an error. */
static uint32_t parse_sizes(PyObject *value, const char *keyword, size_t sizes[3]) {
    if (PyLong_CheckExact(value) || !(PyTuple_Check(value) || PyList_Check(value)))
        return parse_size(value, keyword, sizes);
    PyObject *tuple = PySequence_Tuple(value);
    Py_ssize_t count = tuple ? PyTuple_Size(tuple) : 0;
    if (tuple && (count < 1 || count > 3))
        count = qpy_refuse("%s takes one to three sizes, not %zd", keyword, count) != NULL;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!parse_size(PyTuple_GetItem(tuple, i), keyword, &sizes[i]))
            count = 0;
    Py_XDECREF(tuple);
    return (uint32_t)count;
}

static bool parse_indirect(qpy_arguments *self, qpy_call *call, PyObject *counts) {
    quoin_type type = quoin_buffer_layout(((qpy_buffer *)counts)->handle).type;
    if (!((qpy_buffer *)counts)->is_packed || (type != QUOIN_TYPE_UINT && type != QUOIN_TYPE_INT))
        return qpy_refuse("an array of groups must be contiguous, and hold three uint32");
    qpy_operand *operand;
    return qpy_call_add(call, counts, "groups", &self->desc.indirect, &operand);
}

enum { ITEMS, GROUPS, GROUP_SIZE, ORIGIN, STREAM, KEYWORD_COUNT };
static const char *const keyword_names[] = {"items", "groups", "group_size", "origin", "stream"};

/* KEYWORD_COUNT if it is none of them. A keyword that is written in a call is interned. */
static int find_keyword(PyObject *key) {
    static PyObject *interned[KEYWORD_COUNT];
    for (int i = 0; i < KEYWORD_COUNT; i++)
        if (key == interned[i])
            return i;
    for (int i = 0; i < KEYWORD_COUNT; i++) {
        if (PyUnicode_Check(key) && PyUnicode_CompareWithASCIIString(key, keyword_names[i]) == 0) {
            if (!interned[i] && !(interned[i] = PyUnicode_InternFromString(keyword_names[i])))
                PyErr_Clear();
            return i;
        }
    }
    return KEYWORD_COUNT;
}

static bool parse_keywords(qpy_arguments *self, qpy_call *call, PyObject *keywords) {
    quoin_launch_desc *desc = &self->desc;
    size_t *const sizes[] = {desc->items, desc->groups, desc->group_size, desc->origin};
    int grids = 0;
    PyObject *key, *value;
    for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, &key, &value);) {
        int keyword = find_keyword(key);
        if (keyword == KEYWORD_COUNT)
            return qpy_refuse("a kernel takes its arguments by position, and the keywords items, "
                              "groups, group_size, origin and stream; not %R",
                              key);
        if (value == Py_None)
            continue;
        grids += keyword <= GROUPS;
        uint32_t count;
        if (keyword == STREAM)
            count = qpy_call_set_stream(call, value);
        else if (keyword == GROUPS && PyObject_TypeCheck(value, qpy_buffer_type))
            count = parse_indirect(self, call, value);
        else if ((count = parse_sizes(value, keyword_names[keyword], sizes[keyword])) &&
                 keyword <= GROUPS)
            desc->dimensions = count;
        if (!count)
            return false;
    }
    return grids == 1 || qpy_refuse("a launch needs either items= or groups=");
}

/* ---- Arrays ---- */

static const char *name_of(const qpy_arguments *self, size_t index) {
    const quoin_parameter_info *parameter = quoin_kernel_parameter(self->kernel->handle, index);
    return parameter ? parameter->name : "an argument";
}

/* The types of quoin.out's and quoin.local's results, which are tuples of one item. */
static PyTypeObject *out_mark, *local_mark;

PyObject *qpy_set_marks(PyObject *module, PyObject *args) {
    (void)module;
    if (!PyArg_ParseTuple(args, "O!O!", &PyType_Type, &out_mark, &PyType_Type, &local_mark))
        return NULL;
    Py_INCREF((PyObject *)out_mark);
    Py_INCREF((PyObject *)local_mark);
    return Py_NewRef(Py_None);
}

static bool has_length(PyObject *value) {
    return PyType_GetSlot(Py_TYPE(value), Py_mp_length) ||
           PyType_GetSlot(Py_TYPE(value), Py_sq_length);
}

/* Without a parameter to say so, an array is what has a length. But a NumPy record, which has one,
 * is a value like NumPy's other scalars. */
static bool is_array(PyObject *value) {
    static PyObject *record;
    if (!record) {
        PyObject *numpy = PyDict_GetItemString(PyImport_GetModuleDict(), "numpy");
        if (numpy && !(record = PyObject_GetAttrString(numpy, "void")))
            PyErr_Clear();
    }
    return has_length(value) && Py_TYPE(value) != local_mark &&
           !(record && PyObject_TypeCheck(value, (PyTypeObject *)record));
}

static bool add_array(qpy_arguments *self, qpy_call *call, size_t index) {
    const quoin_parameter_info *parameter = quoin_kernel_parameter(self->kernel->handle, index);
    PyObject *value = PyTuple_GetItem(self->values, (Py_ssize_t)index);
    quoin_arg *arg = &self->args[index];
    self->arrays[index].array = NULL;
    if (value == Py_None || (parameter ? parameter->kind > QUOIN_PARAMETER_CONSTANT
                                       : !self->kernel->is_native || !is_array(value)))
        return true;
    *arg = (quoin_arg){.kind = QUOIN_ARG_BUFFER};
    if (Py_TYPE(value) == out_mark) {
        value = PyTuple_GetItem(value, 0);
        arg->role = QUOIN_ROLE_OUT;
    }
    self->arrays[index].array = value;
    return qpy_call_add(call, value, parameter ? parameter->name : "an argument", &arg->buffer,
                        &self->arrays[index].operand);
}

/* Quoin compares the types of typed tensors. */
static bool check_elements(qpy_tensor *tensor, const quoin_parameter_info *parameter) {
    if (tensor->is_bool && parameter->type == QUOIN_TYPE_CHAR)
        tensor->layout.type = QUOIN_TYPE_CHAR;
    if (tensor->layout.type || (parameter->size == 1 && !parameter->type))
        return true;
    bool is_same_kind =
        !parameter->type || (tensor->complex_part == parameter->type && parameter->lanes == 2);
    return (is_same_kind && tensor->layout.element_size == parameter->size) ||
           qpy_refuse("parameter '%s' has type %s, but was given %s of %zu bytes", parameter->name,
                      parameter->type_name, tensor->complex_part ? "complex numbers" : "records",
                      tensor->layout.element_size);
}

static bool check_array(qpy_arguments *self, size_t index) {
    const quoin_parameter_info *parameter = quoin_kernel_parameter(self->kernel->handle, index);
    qpy_operand *operand = self->arrays[index].operand;
    bool is_packed =
        operand ? operand->tensor.is_packed : ((qpy_buffer *)self->arrays[index].array)->is_packed;
    if (!is_packed && !(parameter && parameter->flags & QUOIN_PARAMETER_SEES_STRIDES))
        return qpy_refuse(
            "the array for '%s' is not contiguous, and kernel '%s' never asks for its "
            "strides; pass a contiguous copy, or index with quoin_stride",
            name_of(self, index), quoin_kernel_describe(self->kernel->handle)->name);
    if (!operand)
        return true;
    /* Nothing tells what a native kernel writes, but it cannot be meant to write this. */
    if (!parameter && operand->tensor.is_read_only && !self->args[index].role) {
        self->args[index].role = QUOIN_ROLE_IN;
        return true;
    }
    operand->alignment = parameter ? parameter->alignment : 1;
    return (!parameter || check_elements(&operand->tensor, parameter)) &&
           ((parameter && !(parameter->role & QUOIN_ROLE_OUT)) ||
            qpy_operand_write(operand, name_of(self, index)));
}

/* ---- Other values ---- */

static bool convert_integer(PyObject *number, quoin_arg *arg) {
    int overflow;
    long long value = PyLong_AsLongLongAndOverflow(number, &overflow);
    *arg =
        overflow > 0 ? quoin_arg_ulong(PyLong_AsUnsignedLongLong(number)) : quoin_arg_long(value);
    return overflow >= 0 && !((overflow || value == -1) && PyErr_Occurred());
}

/* False, with no exception, for what is no plain number, or may lose its value as a double. */
static bool convert_number(PyObject *value, quoin_type type, quoin_arg *arg) {
    if (PyFloat_CheckExact(value)) {
        *arg = quoin_arg_double(PyFloat_AsDouble(value));
        return true;
    }
    if (!PyLong_Check(value) && has_length(value))
        return false;
    bool ok = false;
    if (PyIndex_Check(value)) {
        PyObject *integer = PyNumber_Index(value);
        ok = integer && convert_integer(integer, arg);
        Py_XDECREF(integer);
    } else if (type >= QUOIN_TYPE_HALF) {
        double real = PyFloat_AsDouble(value);
        *arg = quoin_arg_double(real);
        ok = !PyErr_Occurred() && (isfinite(real) || type == QUOIN_TYPE_BFLOAT);
    }
    if (!ok)
        forgive_bad_number();
    return ok;
}

/* Python packs a vector or a struct, and words the error for what does not fit. */
static bool pack_value(qpy_arguments *self, size_t index, PyObject *value) {
    if (!self->kept && !(self->kept = PyList_New(0)))
        return false;
    PyObject *bytes =
        qpy_call_python("quoin._values", "pack", "(OnO)", self->kernel, (Py_ssize_t)index, value);
    bool ok = bytes && PyList_Append(self->kept, bytes) == 0;
    if (ok)
        self->args[index] = quoin_bytes(PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes));
    Py_XDECREF(bytes);
    return ok;
}

static bool convert_value(qpy_arguments *self, size_t index) {
    const quoin_parameter_info *parameter = quoin_kernel_parameter(self->kernel->handle, index);
    PyObject *value = PyTuple_GetItem(self->values, (Py_ssize_t)index);
    quoin_arg *arg = &self->args[index];
    bool is_value = parameter && parameter->kind == QUOIN_PARAMETER_VALUE;
    if (is_value && parameter->type && parameter->lanes == 1 &&
        convert_number(value, parameter->type, arg))
        return true;
    if (PyErr_Occurred())
        return false;
    *arg = quoin_null();
    if (!parameter && !self->kernel->is_native) /* Quoin says that there are too many */
        return true;
    if (!is_value && Py_TYPE(value) == local_mark) {
        arg->kind = QUOIN_ARG_LOCAL;
        return parse_size(PyTuple_GetItem(value, 0), "quoin.local", &arg->size);
    }
    if (parameter && parameter->kind > QUOIN_PARAMETER_VALUE)
        return qpy_refuse("parameter '%s' is %s, and the Python package has no images or samplers",
                          parameter->name, parameter->type_name);
    if (parameter && parameter->kind == QUOIN_PARAMETER_LOCAL)
        return qpy_refuse("parameter '%s' takes quoin.local(bytes), but was given %R",
                          parameter->name, Py_TYPE(value));
    return (!is_value && value == Py_None) || pack_value(self, index, value);
}

/* ---- The two steps ---- */

bool qpy_arguments_begin(qpy_arguments *self, qpy_call *call, qpy_kernel *kernel, PyObject *values,
                         PyObject *keywords) {
    size_t count = (size_t)PyTuple_Size(values);
    bool is_few = count <= QPY_FEW_ARGUMENTS;
    self->kernel = (qpy_kernel *)Py_NewRef((PyObject *)kernel);
    self->values = values;
    self->kept = NULL;
    self->args = is_few ? self->few_args : PyMem_Calloc(count, sizeof *self->args);
    self->arrays = is_few ? self->few_arrays : PyMem_Calloc(count, sizeof *self->arrays);
    self->desc =
        (quoin_launch_desc){.args = self->args, .arg_count = count, .flags = QUOIN_LAUNCH_REFUSE};
    if (!self->args || !self->arrays)
        return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++)
        if (!add_array(self, call, i))
            return false;
    return parse_keywords(self, call, keywords);
}

bool qpy_arguments_complete(qpy_arguments *self, qpy_call *call) {
    if (self->kernel->base.device != call->device) {
        PyObject *other = PyObject_CallMethod((PyObject *)self->kernel, "_on", "O", call->device);
        if (!other)
            return false;
        Py_DECREF((PyObject *)self->kernel);
        self->kernel = (qpy_kernel *)other;
    }
    for (size_t i = 0; i < self->desc.arg_count; i++)
        if (!(self->arrays[i].array ? check_array(self, i) : convert_value(self, i)))
            return false;
    return true;
}

void qpy_arguments_end(qpy_arguments *self) {
    if (self->args != self->few_args) {
        PyMem_Free(self->args);
        PyMem_Free(self->arrays);
    }
    Py_XDECREF(self->kept);
    Py_DECREF((PyObject *)self->kernel);
}
