/* foundation.c: NSString, NSArray and NSError. */
#include "sim.h"

/* ---- NSString ---- */

static bool is_utf8(const unsigned char *p) {
    while (*p) {
        unsigned first = *p++, more = (first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0);
        if ((first >= 0x80 && first < 0xc2) || first > 0xf4)
            return false;
        for (; more; more--)
            if ((*p++ & 0xc0) != 0x80)
                return false;
    }
    return true;
}

sim_string *sim_string_create(const char *text) {
    sim_string *string = sim_create(&sim_string_class);
    string->text = strdup(text);
    return string;
}

static void *string_with(void *class, SEL cmd, const char *text) {
    (void)class, (void)cmd;
    SIM_REQUIRE(text, "stringWithUTF8String: was given NULL");
    return is_utf8((const unsigned char *)text) ? sim_autorelease(sim_string_create(text)) : NULL;
}

/* The text dies with the pool, even if the string lives on. */
static const char *string_text(sim_string *self) {
    return ((sim_string *)sim_autorelease(sim_string_create(self->text)))->text;
}

static void string_destroy(void *object) {
    sim_string *self = object;
    explicit_bzero(self->text, strlen(self->text));
    free(self->text);
}

const sim_class sim_string_class = {
    "NSString", sizeof(sim_string),
    (const sim_method[]){
        SIM_METHOD("stringWithUTF8String:", string_with, 10, SIM_CLASS_METHOD | SIM_NULLABLE),
        SIM_METHOD("UTF8String", string_text, 10, SIM_NULLABLE),
        {0}},
    NULL, string_destroy};

/* ---- NSArray ---- */

void sim_array_take(sim_array *array, void *item) {
    array->items = sim_grow(array->items, array->count, sizeof(void *));
    array->items[array->count++] = item;
}

static uint64_t array_count(sim_array *self) {
    return self->count;
}

static void *array_at(sim_array *self, SEL cmd, uint64_t index) {
    (void)cmd;
    SIM_REQUIRE(index < self->count, "objectAtIndex: %lu is beyond an array of %zu", index,
                self->count);
    return self->items[index];
}

static void array_destroy(void *object) {
    sim_array *self = object;
    for (size_t i = 0; i < self->count; i++)
        sim_drop(self->items[i]);
    free(self->items);
}

const sim_class sim_array_class = {
    "NSArray", sizeof(sim_array),
    (const sim_method[]){SIM_METHOD("count", array_count, 10, 0),
                         SIM_METHOD("objectAtIndex:", array_at, 10, 0),
                         {0}},
    NULL, array_destroy};

/* ---- NSError ---- */

typedef struct sim_error {
    sim_object base;
    int64_t code;
    sim_string *text;
} sim_error;

void *sim_error_create(int64_t code, const char *text) {
    sim_error *error = sim_create(&sim_error_class);
    error->code = code;
    error->text = sim_string_create(text);
    return error;
}

static int64_t error_code(sim_error *self) {
    return self->code;
}

static void *error_text(sim_error *self) {
    return sim_autorelease(sim_hold(self->text));
}

static void error_destroy(void *object) {
    sim_drop(((sim_error *)object)->text);
}

const sim_class sim_error_class = {
    "NSError", sizeof(sim_error),
    (const sim_method[]){SIM_METHOD("code", error_code, 10, 0),
                         SIM_METHOD("localizedDescription", error_text, 10, SIM_NULLABLE),
                         {0}},
    NULL, error_destroy};
