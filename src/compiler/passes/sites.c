/* sites.c: gives each check that reports, and each FAULT, a site in the manifest. */
#include "compiler/ir/excerpt.h"
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

static uint32_t add_site(quoin_job *job, quoin_abi_site site, quoin_location location) {
    quoin_arena *arena = &job->manifest->arena;
    site.text = quoin_arena_string(arena, site.text ? site.text : "");
    site.place = quoin_ir_place(job->module, location);
    QUOIN_PUSH(arena, job->sites, site);
    return (uint32_t)job->sites.count;
}

/* Under containment, a load or a store moves misaligned bytes. Nothing else can, so that faults. */
static bool reports(const quoin_job *job, const quoin_ir_node *access) {
    if (job->checks == QUOIN_CHECKS_REPORT)
        return access->access.checks;
    return access->access.checks & QUOIN_IR_CHECK_ALIGNMENT && access->op != QUOIN_OP_LOAD &&
           access->op != QUOIN_OP_STORE;
}

static void number_node(void *state, quoin_ir_node *node) {
    quoin_job *job = state;
    if (quoin_ir_is_access(node) && reports(job, node)) {
        const quoin_ir_root *root = node->root;
        quoin_abi_site site = {.text = root->name,
                               .kind = quoin_ir_has(node, QUOIN_IR_WRITES) ? QUOIN_ABI_SITE_WRITE
                                                                           : QUOIN_ABI_SITE_READ,
                               .parameter = root->parameter,
                               .access_size =
                                   (uint32_t)node->access.element_size * node->access.lanes,
                               .element_size = QUOIN_MAX(root->element_size, 1),
                               .root_size = root->size};
        node->site = add_site(job, site, node->location);
    }
    if (node->op == QUOIN_OP_FAULT && node->immediate >= QUOIN_IR_FAULT_IMAGE) {
        quoin_abi_site site = {.kind = node->immediate % QUOIN_IR_FAULT_LANE,
                               .parameter = (int32_t)(node->immediate / QUOIN_IR_FAULT_IMAGE) - 1,
                               .access_size =
                                   node->immediate % QUOIN_IR_FAULT_IMAGE / QUOIN_IR_FAULT_LANE};
        node->site = add_site(job, site, node->location);
    } else if (node->op == QUOIN_OP_FAULT) {
        quoin_abi_site site = {.text = node->text,
                               .kind = node->text && node->immediate < QUOIN_IR_FAULT_LANE
                                           ? QUOIN_ABI_SITE_ASSERT
                                           : node->immediate % QUOIN_IR_FAULT_LANE,
                               .parameter = -1,
                               .access_size = 1,
                               .element_size = 1,
                               .root_size = node->immediate / QUOIN_IR_FAULT_LANE};
        if (site.root_size && !site.text)
            site.text = "vector";
        node->site = add_site(job, site, node->location);
    }
}

/* Adds a site for each root that is lent, after all others: see quoin_abi_site. Copies of one
 * declaration share theirs. */
static void name_lent_roots(quoin_job *job) {
    QUOIN_LIST(const quoin_ir_root *) named = {0};
    for (size_t i = 0; i < job->own.roots.count; i++) {
        quoin_ir_root *root = job->own.roots.items[i];
        if (!root->family || root->is_view)
            continue;
        size_t at = 0;
        while (at < named.count &&
               (named.items[at]->name != root->name || named.items[at]->size != root->size ||
                named.items[at]->element_size != root->element_size))
            at++;
        if (at == named.count)
            QUOIN_PUSH(job->arena, named, root);
        root->name_number = (uint32_t)at + 1;
    }
    for (size_t i = named.count; i-- > 0;) {
        const quoin_ir_root *root = named.items[i];
        quoin_abi_site site = {.text = root->name,
                               .kind = QUOIN_ABI_SITE_LENT,
                               .parameter = -1,
                               .element_size = QUOIN_MAX(root->element_size, 1),
                               .root_size = root->size};
        add_site(job, site, (quoin_location){0});
    }
    if ((named.count + 1) * job->sites.count > QUOIN_ABI_MAX_SITE)
        quoin_raise(job->context, job->kernel->function->location,
                    "the checks of kernel '%s', times the private arrays that it passes to "
                    "functions, pass the limit of %d",
                    job->manifest->name, QUOIN_ABI_MAX_SITE);
}

void quoin_number_sites(quoin_job *job, quoin_ir_function *entry) {
    job->program.is_contained = job->checks == QUOIN_CHECKS_CONTAIN;
    quoin_ir_walk(&entry->body, number_node, job);
    for (size_t i = 0; i < job->program.functions.count; i++)
        quoin_ir_walk(&job->program.functions.items[i]->body, number_node, job);
    if (job->sites.count)
        name_lent_roots(job);
}
