/* objc.c: as much of the Objective-C runtime as Metal's clients see, with every rule checked. */
#include "sim.h"

enum { QUARANTINE = 1 << 14, MAX_SELECTORS = 512, MAX_CLASSES = 32 };

void *sim_alloc(size_t size) {
    void *block = calloc(1, size ? size : 1);
    SIM_REQUIRE(block, "the simulator is out of memory");
    return block;
}

void *sim_grow(void *items, size_t count, size_t item_size) {
    if (count & (count - 1))
        return items;
    void *grown = realloc(items, (count ? 2 * count : 1) * item_size);
    SIM_REQUIRE(grown, "the simulator is out of memory");
    return grown;
}

/* ---- References ---- */

/* How many references the program owns, by class. */
static struct {
    const sim_class *_Atomic class;
    _Atomic long count;
} owned_by_class[MAX_CLASSES];

static void count_owned(const sim_class *class, int change) {
    for (size_t i = 0;; i++) {
        const sim_class *seen = NULL;
        if (owned_by_class[i].class == class ||
            atomic_compare_exchange_strong(&owned_by_class[i].class, &seen, class) ||
            seen == class) {
            owned_by_class[i].count += change;
            return;
        }
    }
}

size_t quoin_sim_owned_objects(void) {
    long total = 0;
    for (size_t i = 0; i < MAX_CLASSES; i++)
        total += owned_by_class[i].count;
    return (size_t)total;
}

/* A program may exit with a device open. Once it has let go of all, nothing else may remain. */
__attribute__((destructor)) static void check_for_leaks(void) {
    for (size_t i = 0; i < MAX_CLASSES; i++)
        if (owned_by_class[i].count && strcmp(owned_by_class[i].class->name, "MTLDevice") == 0)
            return;
    for (size_t i = 0; i < MAX_CLASSES; i++)
        SIM_REQUIRE(!owned_by_class[i].count,
                    "leak: %ld references to %s objects outlived the device",
                    owned_by_class[i].count, owned_by_class[i].class->name);
}

void *sim_create(const sim_class *class) {
    sim_object *object = sim_alloc(class->size);
    object->class = class;
    object->references = 1;
    return object;
}

void *sim_hold(void *object) {
    if (object)
        ((sim_object *)object)->references++;
    return object;
}

void sim_drop(void *any_object) {
    static void *_Atomic dead[QUARANTINE];
    static _Atomic size_t deaths;
    sim_object *object = any_object;
    if (!object || --object->references > 0)
        return;
    if (object->class->destroy)
        object->class->destroy(object);
    sim_drop(object->label);
    free(atomic_exchange(&dead[deaths++ % QUARANTINE], object));
}

void *sim_give(void *any_object) {
    sim_object *object = any_object;
    if (object) {
        object->owned++;
        count_owned(object->class, 1);
    }
    return object;
}

void *sim_expect(void *any_object, const sim_class *class, const char *selector) {
    sim_object *object = any_object;
    SIM_REQUIRE(object, "%s was given nil for its %s", selector, class->name);
    SIM_REQUIRE(object->references > 0, "%s was given a deallocated %s", selector,
                object->class->name);
    SIM_REQUIRE(object->class == class, "%s was given a %s for its %s", selector,
                object->class->name, class->name);
    return object;
}

void sim_set_label(sim_object *self, SEL cmd, void *label) {
    (void)cmd;
    sim_drop(self->label);
    self->label = label ? sim_hold(sim_expect(label, &sim_string_class, "setLabel:")) : NULL;
}

/* ---- Autorelease pools ---- */

typedef struct pool {
    struct pool *outer;
    void **objects;
    size_t count;
} pool;

static _Thread_local pool *innermost;
static pthread_key_t open_pool_key;

static void thread_ended_in_pool(void *unused) {
    (void)unused;
    sim_violation("a thread ended with an autorelease pool open");
}

__attribute__((constructor)) static void watch_threads(void) {
    pthread_key_create(&open_pool_key, thread_ended_in_pool);
}

void *objc_autoreleasePoolPush(void) {
    pool *inner = sim_alloc(sizeof *inner);
    inner->outer = innermost;
    innermost = inner;
    pthread_setspecific(open_pool_key, inner);
    return inner;
}

void objc_autoreleasePoolPop(void *token) {
    pool *inner = innermost;
    SIM_REQUIRE(inner && token == inner,
                "an autorelease pool was popped out of order, twice or on another thread");
    while (inner->count)
        sim_drop(inner->objects[--inner->count]);
    innermost = inner->outer;
    pthread_setspecific(open_pool_key, innermost);
    free(inner->objects);
    free(inner);
}

void *sim_autorelease(void *object) {
    if (object) {
        innermost->objects = sim_grow(innermost->objects, innermost->count, sizeof(void *));
        innermost->objects[innermost->count++] = object;
    }
    return object;
}

/* ---- Blocks ---- */

SIM_EXPORT void *_NSConcreteStackBlock[32];

sim_block *sim_copy_block(const sim_block *block) {
    enum { HAS_SIGNATURE = 1 << 30 };
    SIM_REQUIRE(block && block->isa == (void *)_NSConcreteStackBlock,
                "a block's isa is not the address of _NSConcreteStackBlock");
    SIM_REQUIRE((block->flags & INT32_MAX) == HAS_SIGNATURE && block->invoke && block->descriptor &&
                    block->descriptor->size >= sizeof *block && block->descriptor->signature &&
                    strcmp(block->descriptor->signature, "v16@?0@8") == 0,
                "a block has wrong flags, size or signature");
    return memcpy(sim_alloc(block->descriptor->size), block, block->descriptor->size);
}

/* ---- Selectors and classes ---- */

struct sim_selector {
    char *name;
    _Atomic uint64_t calls;
};

static struct sim_selector selectors[MAX_SELECTORS];
static pthread_mutex_t selector_lock = PTHREAD_MUTEX_INITIALIZER;

SEL sel_registerName(const char *name) {
    pthread_mutex_lock(&selector_lock);
    SEL selector = selectors;
    while (selector->name && strcmp(selector->name, name) != 0)
        selector++;
    SIM_REQUIRE(selector < selectors + MAX_SELECTORS - 1, "too many selectors");
    if (!selector->name)
        selector->name = strdup(name);
    pthread_mutex_unlock(&selector_lock);
    return selector;
}

uint64_t quoin_sim_calls(const char *selector) {
    return sel_registerName(selector)->calls;
}

void sim_forget_calls(void) {
    for (size_t i = 0; i < MAX_SELECTORS; i++)
        selectors[i].calls = 0;
}

SIM_EXPORT void *objc_getClass(const char *name);
void *objc_getClass(const char *name) {
    static sim_object classes[] = {{.class = &sim_string_class, .is_class = true},
                                   {.class = &sim_array_class, .is_class = true},
                                   {.class = &sim_number_class, .is_class = true},
                                   {.class = &sim_error_class, .is_class = true},
                                   {.class = &sim_options_class, .is_class = true}};
    for (size_t i = 0; i < QUOIN_COUNT(classes); i++)
        if (strcmp(classes[i].class->name, name) == 0)
            return &classes[i];
    return NULL;
}

/* ---- NSObject, and sending ---- */

static void *object_new(sim_object *class) {
    return sim_give(sim_create(class->class));
}

static void *object_retain(sim_object *self) {
    return sim_give(sim_hold(self));
}

void sim_release(sim_object *self) {
    SIM_REQUIRE(self->owned-- > 0, "release of a %s that the caller does not own",
                self->class->name);
    count_owned(self->class, -1);
    sim_drop(self);
}

static BOOL object_responds(sim_object *self, SEL cmd, SEL selector);

static const sim_method object_methods[] = {
    SIM_METHOD("release", sim_release, 10, 0),
    SIM_METHOD("retain", object_retain, 10, 0),
    SIM_METHOD("respondsToSelector:", object_responds, 10, 0),
    SIM_METHOD("respondsToSelector:", object_responds, 10, SIM_CLASS_METHOD),
    SIM_METHOD("new", object_new, 10, SIM_CLASS_METHOD | SIM_NULLABLE),
    {0}};

static const sim_method *find_method(const sim_class *class, bool is_class, SEL selector) {
    SIM_REQUIRE(selector >= selectors && selector < selectors + MAX_SELECTORS,
                "a selector did not come from sel_registerName");
    const sim_method *lists[] = {class->methods, class->inherited, object_methods};
    const char *name = selector->name;
    for (size_t i = 0; i < QUOIN_COUNT(lists) && selector != sim.hidden; i++)
        for (const sim_method *m = lists[i]; m && m->selector; m++)
            if (m->selector[0] == name[0] && strcmp(m->selector, name) == 0 &&
                is_class == !!(m->flags & SIM_CLASS_METHOD))
                return m;
    return NULL;
}

static BOOL is_available(const sim_method *method) {
    return method && method->since <= sim.profile->macos;
}

static BOOL object_responds(sim_object *self, SEL cmd, SEL selector) {
    (void)cmd;
    return is_available(find_method(self->class, self->is_class, selector));
}

SIM_EXPORT BOOL class_respondsToSelector(sim_object *class, SEL selector);
BOOL class_respondsToSelector(sim_object *class, SEL selector) {
    return class && is_available(find_method(class->class, false, selector));
}

/* Returns zero in both of the registers that a result can come in. */
typedef struct zeros {
    uint64_t integer;
    double real;
} zeros;

static zeros answer_nil(void) {
    return (zeros){0};
}

static bool nil_is_due(SEL selector) {
    if (sim.nil_selector && sim.nil_selector != selector)
        return false;
    long left = sim.nil_countdown;
    while (left > 0 && !atomic_compare_exchange_weak(&sim.nil_countdown, &left, left - 1))
        continue;
    return left == 1;
}

sim_imp sim_lookup(sim_object *self, SEL selector, int wants_struct);
__attribute__((used)) sim_imp sim_lookup(sim_object *self, SEL selector, int wants_struct) {
    SIM_REQUIRE(self || !wants_struct, "a message to nil leaves its struct result undefined");
    if (!self)
        return (sim_imp)answer_nil;
    const char *class = self->class->name;
    const sim_method *method = find_method(self->class, self->is_class, selector);
    const char *name = selector->name;
    SIM_REQUIRE(self->is_class || self->references > 0, "%s sent to a deallocated %s", name, class);
    SIM_REQUIRE(method, "unknown selector %s sent to %s", name, class);
    SIM_REQUIRE(is_available(method), "-[%s %s] needs macOS %d, and this is macOS %d", class, name,
                method->since, sim.profile->macos);
    /* Any method may autorelease on its way, so each needs a pool. */
    SIM_REQUIRE(innermost, "%s sent to %s with no autorelease pool", name, class);
    SIM_REQUIRE(wants_struct == !!(method->flags & SIM_STRUCT_RESULT),
                "%s sent through the wrong one of objc_msgSend and objc_msgSend_stret", name);
    selector->calls++;
    return (method->flags & SIM_NULLABLE) && nil_is_due(selector) ? (sim_imp)answer_nil
                                                                  : method->imp;
}

/* Finds the method and jumps to it with the arguments as they came. None of Metal's is a float. */
#define TRAMPOLINE(name, select_arguments)                                                \
    __asm__(".pushsection .text\n.globl " name "\n.type " name ", @function\n" name ":\n" \
            ".cfi_startproc\n"                                                            \
            "push %rdi; push %rsi; push %rdx; push %rcx; push %r8; push %r9; push %rax\n" \
            ".cfi_adjust_cfa_offset 56\n" select_arguments "\n"                           \
            "call sim_lookup\n"                                                           \
            "mov %rax, %r11\n"                                                            \
            "pop %rax; pop %r9; pop %r8; pop %rcx; pop %rdx; pop %rsi; pop %rdi\n"        \
            ".cfi_adjust_cfa_offset -56\n"                                                \
            "jmp *%r11\n"                                                                 \
            ".cfi_endproc\n.popsection")

TRAMPOLINE("objc_msgSend", "xor %edx, %edx");
TRAMPOLINE("objc_msgSend_stret", "mov %rsi, %rdi; mov %rdx, %rsi; mov $1, %edx");
