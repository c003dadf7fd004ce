/* call.c: functions, and the calls to them.
 *
 * A procedure takes the names that its body shares with the entry, then its views, and then its
 * parameters. It takes q_fault by value, and gives it back in a struct with its results, so that
 * the fault stays in registers. A view rN comes with its size nN, and with sN, which is added to
 * its sites to name the root that was lent.
 */
#include <inttypes.h>

#include "compiler/emit/gpu/gpu.h"

/* Either the parameters of a function, or the arguments of a call. */
typedef struct list {
    quoin_gpu_writer *writer;
    bool declares;
    quoin_text text;
} list;

static void add(list *l, const char *type, const char *name) {
    quoin_text_format(&l->text, "%s%s%s", l->text.size ? ", " : "", l->declares ? type : "", name);
}

static bool has_trait(const quoin_gpu_writer *writer, const quoin_ir_function *function,
                      unsigned traits) {
    return (writer->function_traits[function->index] & traits) != 0;
}

static bool takes_fault(const quoin_gpu_writer *writer, const quoin_ir_function *function) {
    return !function->is_pure && writer->records_faults &&
           has_trait(writer, function, QUOIN_GPU_FAULTS | QUOIN_GPU_POLLS);
}

static const char *pointer_type(quoin_gpu_writer *writer, const quoin_ir_root *root) {
    return QUOIN_GPU_FORMAT(writer, "%suchar *", writer->dialect->qualifier(root));
}

/* An array of the entry has a type of its own, so the argument needs a cast. */
static void add_pointer(list *l, const quoin_ir_root *root) {
    const char *type = pointer_type(l->writer, root);
    const char *cast = l->declares ? "" : QUOIN_GPU_FORMAT(l->writer, "(%s)", type);
    add(l, type, QUOIN_GPU_FORMAT(l->writer, "%sr%u", cast, root->index));
}

static void add_shared_roots(list *l, const quoin_ir_function *procedure) {
    quoin_gpu_writer *writer = l->writer;
    add(l, pointer_type(writer, &(quoin_ir_root){.kind = QUOIN_ROOT_ARGUMENTS}), "q_arguments");
    bool has_local_memory = false;
    for (uint32_t i = 0; i < procedure->shared_count; i++) {
        const quoin_ir_root *root = procedure->shared[i];
        if (root->kind == QUOIN_ROOT_LOCAL_ARGUMENT && writer->dialect->sums_offsets) {
            if (!has_local_memory)
                add(l, writer->dialect->local_memory_type, "q_shared");
            has_local_memory = true;
            add(l, "uint ", QUOIN_GPU_FORMAT(writer, "o%u", root->index));
        } else {
            add_pointer(l, root);
        }
        if (root->parameter >= 0 && writer->roots[root->index].is_checked)
            add(l, "ulong ", QUOIN_GPU_FORMAT(writer, "n%u", root->index));
    }
}

/* All that has one name in the caller and the callee. */
static void add_context(list *l, const quoin_ir_function *function) {
    bool polls = has_trait(l->writer, function, QUOIN_GPU_POLLS);
    if (polls) {
        add(l, "q_command ", "q_self");
        add(l, l->writer->dialect->bool_reference, "q_unwinds");
    }
    if (takes_fault(l->writer, function)) {
        add(l, "q_pending ", "q_fault");
        if (polls) {
            add(l, "uint3 ", "q_group");
            add(l, "uint3 ", "q_local");
        }
    }
    if (!function->is_pure)
        add_shared_roots(l, function);
}

/* The root is the view itself in a declaration. In a call it is the one that is lent, or NULL. */
static void add_view(list *l, const quoin_ir_root *view, const quoin_ir_root *root) {
    quoin_gpu_writer *writer = l->writer;
    if (!root) {
        add(l, "", QUOIN_GPU_FORMAT(writer, "(%s)0, 0UL, 0u", pointer_type(writer, view)));
        return;
    }
    add_pointer(l, root);
    if (root->is_view) {
        add(l, "ulong ", QUOIN_GPU_FORMAT(writer, "n%u", root->index));
        add(l, "uint ", QUOIN_GPU_FORMAT(writer, "s%u", root->index));
    } else {
        add(l, "",
            QUOIN_GPU_FORMAT(writer, "%" PRIu64 "UL, %uu", root->size,
                             root->name_number * writer->program->manifest->site_count));
    }
}

void quoin_gpu_call(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    const quoin_ir_function *callee = node->callee;
    list l = {.writer = writer, .text = {.arena = &writer->context->arena}};
    add_context(&l, callee);
    for (uint32_t i = 0; i < callee->view_count; i++)
        if (callee->views[i])
            add_view(&l, callee->views[i], node->loans[i].root);
    for (uint32_t i = 0; i < node->operand_count; i++)
        add(&l, "", quoin_gpu_operand(writer, node, i));
    const char *call =
        QUOIN_GPU_FORMAT(writer, "f%u(%s)", callee->index, quoin_text_string(&l.text));
    if (callee->is_pure) {
        quoin_gpu_line(writer, "%s v%u = %s;", quoin_gpu_types[node->type], node->id, call);
        return;
    }

    quoin_gpu_line(writer, "g%u t%u = %s;", callee->index, node->id, call);
    if (takes_fault(writer, callee))
        quoin_gpu_line(writer, "q_fault = t%u.fault;", node->id);
    for (uint32_t i = 0; i < callee->result_count; i++)
        quoin_gpu_line(writer, "%s v%u%s = t%u.v%u;", quoin_gpu_types[callee->result_types[i]],
                       node->id, callee->result_count > 1 ? QUOIN_GPU_FORMAT(writer, "_%u", i) : "",
                       node->id, i);
}

const char *quoin_gpu_return(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    const quoin_ir_function *function = writer->function;
    list l = {.writer = writer, .text = {.arena = &writer->context->arena}};
    if (takes_fault(writer, function))
        add(&l, "", "q_fault");
    for (uint32_t i = 0; node && i < node->operand_count; i++)
        add(&l, "", quoin_gpu_operand(writer, node, i));
    if (function->is_pure)
        return QUOIN_GPU_FORMAT(writer, "return %s;", node ? l.text.data : "0");
    return QUOIN_GPU_FORMAT(writer, "return g%u{%s};", function->index, quoin_text_string(&l.text));
}

static void declare_results(quoin_gpu_writer *writer, const quoin_ir_function *procedure) {
    quoin_gpu_line(writer, "struct g%u {", procedure->index);
    if (takes_fault(writer, procedure))
        quoin_gpu_line(writer, "q_pending fault;");
    for (uint32_t i = 0; i < procedure->result_count; i++)
        quoin_gpu_line(writer, "%s v%u;", quoin_gpu_types[procedure->result_types[i]], i);
    quoin_gpu_line(writer, "};");
}

void quoin_gpu_open_function(quoin_gpu_writer *writer, const quoin_ir_function *function) {
    list l = {.writer = writer, .declares = true, .text = {.arena = &writer->context->arena}};
    add_context(&l, function);
    for (uint32_t i = 0; i < function->view_count; i++)
        if (function->views[i])
            add_view(&l, function->views[i], function->views[i]);
    for (uint32_t i = 0; i < function->parameter_count; i++)
        add(&l, quoin_gpu_types[function->parameter_types[i]], QUOIN_GPU_FORMAT(writer, " p%u", i));
    if (!function->is_pure)
        declare_results(writer, function);
    const char *result =
        function->is_pure
            ? quoin_gpu_types[function->result_types[0]]
            : QUOIN_GPU_FORMAT(writer, "%s g%u", writer->dialect->never_inline, function->index);
    quoin_gpu_line(writer, "%s%s f%u(%s) {", writer->dialect->function_prefix, result,
                   function->index, quoin_text_string(&l.text));
}
