/* binary.c: reading and writing program binaries.
 *
 * A binary holds source, and Quoin's compile cache is what makes it quick to build. A number has
 * four bytes, lowest first, and a string ends in a NUL.
 *
 *   binary: "QUOIN-CL 2\n" type count { unit } checksum
 *   unit:   options source count { file name source }
 *
 * The type is a cl_program_binary_type, and the last three are a quoin_header's. The checksum is
 * the 64-bit FNV-1a hash of all before it, as two numbers, the lower first.
 *
 * The first format is "QUOIN-CL 1\n" options source. It is an executable that includes its files
 * from the disk.
 */
#include "binary.h"

static const char magic[] = "QUOIN-CL 2\n", first_magic[] = "QUOIN-CL 1\n";

enum {
    MAGIC_BYTES = sizeof magic - 1,
    NUMBER_BYTES = 4,
    CHECKSUM_BYTES = 2 * NUMBER_BYTES,
    MAX_BYTES = 1 << 30,
    MAX_HEADERS = 1024 + 10000 /* of a unit, as in quoin_program_desc */
};

static uint64_t checksum_of(const char *bytes, size_t size) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

program_binary *binary_retain(program_binary *self) {
    if (self)
        self->refs++;
    return self;
}

void binary_release(program_binary *self) {
    if (!self || --self->refs)
        return;
    for (size_t i = 0; i < self->unit_count; i++)
        free((void *)self->units[i].headers);
    free(self->units);
    free(self);
}

/* ---- Reading ---- */

/* After the first failure, it gives zeros and empty strings. */
typedef struct reader {
    const char *at, *end;
    cl_int status;
} reader;

static bool require(reader *r, bool condition, cl_int failure) {
    if (!r->status && !condition)
        r->status = failure;
    return !r->status;
}

static uint32_t read_number(reader *r) {
    uint32_t number = 0;
    if (require(r, r->end - r->at >= NUMBER_BYTES, CL_INVALID_BINARY))
        for (int i = 0; i < NUMBER_BYTES; i++)
            number |= (uint32_t)(unsigned char)*r->at++ << 8 * i;
    return number;
}

static const char *read_string(reader *r) {
    const char *string = r->at,
               *end = r->status ? NULL : memchr(r->at, 0, (size_t)(r->end - r->at));
    require(r, end, CL_INVALID_BINARY);
    if (!end)
        return "";
    r->at = end + 1;
    return string;
}

/* Sets *count only if it returns an array. */
static void *make_array(reader *r, size_t wanted, size_t limit, size_t item_size, size_t *count) {
    if (!require(r, wanted <= limit && wanted <= (size_t)(r->end - r->at), CL_INVALID_BINARY) ||
        !wanted)
        return NULL;
    void *items = calloc(wanted, item_size);
    require(r, items, CL_OUT_OF_HOST_MEMORY);
    *count = items ? wanted : 0;
    return items;
}

static void read_headers(reader *r, quoin_program_desc *unit) {
    size_t count = 0;
    quoin_header *headers = make_array(r, read_number(r), MAX_HEADERS, sizeof *headers, &count);
    for (size_t i = 0; i < count; i++) {
        headers[i].file = read_number(r);
        headers[i].name = read_string(r);
        headers[i].source = read_string(r);
    }
    unit->headers = headers;
    unit->header_count = count;
    unit->flags = QUOIN_PROGRAM_SEALED;
}

/* Takes the checksum off the reader's end. */
static void check_sum(reader *r, const char *start) {
    if (!require(r, r->end - r->at >= CHECKSUM_BYTES, CL_INVALID_BINARY))
        return;
    reader tail = {r->end - CHECKSUM_BYTES, r->end, CL_SUCCESS};
    r->end = tail.at;
    uint64_t low = read_number(&tail), high = read_number(&tail);
    require(r, checksum_of(start, (size_t)(r->end - start)) == (high << 32 | low),
            CL_INVALID_BINARY);
}

/* Consumes a binary that has only its bytes. */
static cl_int parse(program_binary *self, program_binary **result) {
    reader r = {self->bytes + MAGIC_BYTES, self->bytes + self->size, CL_SUCCESS};
    bool is_first = !memcmp(self->bytes, first_magic, MAGIC_BYTES);
    if (!is_first && require(&r, !memcmp(self->bytes, magic, MAGIC_BYTES), CL_INVALID_BINARY))
        check_sum(&r, self->bytes);
    self->type = is_first ? CL_PROGRAM_BINARY_TYPE_EXECUTABLE : read_number(&r);
    size_t most = self->type == CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT ? 1
                  : self->type == CL_PROGRAM_BINARY_TYPE_LIBRARY ||
                          self->type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE
                      ? MAX_BINARY_UNITS
                      : 0;
    size_t count = 0;
    self->units = make_array(&r, is_first ? 1 : read_number(&r), most, sizeof *self->units, &count);
    self->unit_count = count;
    for (size_t i = 0; i < count; i++) {
        self->units[i].options = read_string(&r);
        self->units[i].source = read_string(&r);
        if (!is_first)
            read_headers(&r, &self->units[i]);
    }
    if (require(&r, count && r.at == r.end, CL_INVALID_BINARY))
        *result = self;
    else
        binary_release(self);
    return r.status;
}

static cl_int allocate(size_t size, program_binary **self) {
    if (size < MAGIC_BYTES || size > MAX_BYTES)
        return CL_INVALID_BINARY;
    if (!(*self = calloc(1, sizeof **self + size)))
        return CL_OUT_OF_HOST_MEMORY;
    (*self)->refs = 1;
    (*self)->size = size;
    return CL_SUCCESS;
}

cl_int binary_read(const unsigned char *bytes, size_t size, program_binary **binary) {
    program_binary *self;
    cl_int status = allocate(size, &self);
    if (status)
        return status;
    memcpy(self->bytes, bytes, size);
    return parse(self, binary);
}

/* ---- Writing ---- */

typedef struct writer {
    char *bytes; /* NULL: it only measures */
    size_t size;
} writer;

static void write_bytes(writer *w, const void *bytes, size_t size) {
    if (w->bytes)
        memcpy(w->bytes + w->size, bytes, size);
    w->size += size;
}

/* Its low four bytes. */
static void write_number(writer *w, uint64_t number) {
    for (int i = 0; i < NUMBER_BYTES; i++)
        write_bytes(w, &(unsigned char){(unsigned char)(number >> 8 * i)}, 1);
}

static void write_string(writer *w, const char *string) {
    write_bytes(w, string, strlen(string) + 1);
}

static void write_all(writer *w, cl_program_binary_type type, const quoin_program_desc *units,
                      size_t count) {
    write_bytes(w, magic, MAGIC_BYTES);
    write_number(w, type);
    write_number(w, count);
    for (const quoin_program_desc *unit = units; unit < units + count; unit++) {
        write_string(w, unit->options);
        write_string(w, unit->source);
        write_number(w, unit->header_count);
        for (size_t i = 0; i < unit->header_count; i++) {
            write_number(w, unit->headers[i].file);
            write_string(w, unit->headers[i].name);
            write_string(w, unit->headers[i].source);
        }
    }
    uint64_t checksum = w->bytes ? checksum_of(w->bytes, w->size) : 0;
    write_number(w, checksum);
    write_number(w, checksum >> 32);
}

cl_int binary_write(cl_program_binary_type type, const quoin_program_desc *units, size_t count,
                    program_binary **binary) {
    writer measure = {0};
    write_all(&measure, type, units, count);
    program_binary *self;
    cl_int status = allocate(measure.size, &self);
    if (status)
        return status;
    write_all(&(writer){self->bytes, 0}, type, units, count);
    return parse(self, binary);
}
