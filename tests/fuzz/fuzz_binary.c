/* The OpenCL driver's program binaries, and the programs in them.
 *
 * The input is tried as it is, and with a right checksum after it.
 */
#include "../../opencl/binary.h"
#include "fuzz.h"
#include "programs.h"
#include "runtime/program/program.h"

static void build(const program_binary *binary) {
    quoin_unit_desc *units = calloc(binary->unit_count, sizeof *units);
    REQUIRE(units);
    for (size_t i = 0; i < binary->unit_count; i++) {
        units[i] = quoin_program_unit_desc(&binary->units[i], (quoin_target){0});
        units[i].is_part = binary->type != CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
    }
    quoin_unit_destroy(try_program(units, binary->unit_count, binary->size));
    free(units);
}

/* What is read can be written, and in the newest format gives the same bytes. */
static void try_binary(const quoin_text *bytes) {
    program_binary *binary, *again;
    cl_int status =
        binary_read((const unsigned char *)quoin_text_string(bytes), bytes->size, &binary);
    REQUIRE(!status || status == CL_INVALID_BINARY);
    if (status)
        return;
    REQUIRE(!binary_write(binary->type, binary->units, binary->unit_count, &again));
    REQUIRE(!strncmp(bytes->data, "QUOIN-CL 1", 10) ||
            (again->size == bytes->size && !memcmp(again->bytes, bytes->data, again->size)));
    build(binary);
    binary_release(again);
    binary_release(binary);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    quoin_text bytes = {0};
    quoin_text_append(&bytes, data, size);
    try_binary(&bytes);
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ data[i]) * UINT64_C(0x100000001b3);
    for (int i = 0; i < 8; i++)
        quoin_text_append(&bytes, &(uint8_t){(uint8_t)(hash >> 8 * i)}, 1);
    try_binary(&bytes);
    quoin_text_release(&bytes);
    return 0;
}
