#include "backend/cuda/registers.h"

#include <string.h>

/* ---- Reading a cubin ---- */

/* Offsets in the headers of a 64-bit ELF file. */
enum { SECTIONS = 40, SECTION_BYTES = 58, SECTION_COUNT = 60, TYPE = 4, OFFSET = 24, SIZE = 32 };

/* An .nv.info section is a list of attributes. Each has a byte of format, a byte of name and 16
 * bits, which in the long format count the bytes that follow: a symbol, and then a value. */
enum { NV_INFO = 0x70000000, LONG_FORMAT = 4, STACK_BYTES = 0x12, REGISTERS = 0x2f };

typedef struct file {
    const char *bytes;
    size_t size;
} file;

/* 0 past the end. */
static uint64_t number_at(file f, uint64_t offset, size_t width) {
    uint64_t number = 0;
    if (offset <= f.size && width <= f.size - offset)
        memcpy(&number, f.bytes + offset, width);
    return number;
}

static void read_attributes(file section, quoin_cubin_usage *usage) {
    for (size_t at = 0; at < section.size; at += 4) {
        if (number_at(section, at, 1) != LONG_FORMAT)
            continue;
        uint64_t name = number_at(section, at + 1, 1);
        uint32_t value = (uint32_t)number_at(section, at + 8, 4);
        if (name == REGISTERS)
            usage->registers = QUOIN_MAX(usage->registers, value);
        else if (name == STACK_BYTES)
            usage->stack_bytes = QUOIN_MAX(usage->stack_bytes, value);
        at += number_at(section, at + 2, 2);
    }
}

quoin_cubin_usage quoin_cubin_usage_of(const void *cubin, size_t size) {
    file f = {cubin, size};
    quoin_cubin_usage usage = {0};
    if (size < 5 || memcmp(cubin, "\177ELF\2", 5) != 0)
        return usage;
    for (uint64_t i = 0; i < number_at(f, SECTION_COUNT, 2); i++) {
        uint64_t header = number_at(f, SECTIONS, 8) + i * number_at(f, SECTION_BYTES, 2);
        uint64_t offset = number_at(f, header + OFFSET, 8), bytes = number_at(f, header + SIZE, 8);
        if (number_at(f, header + TYPE, 4) == NV_INFO && offset <= size && bytes <= size - offset)
            read_attributes((file){f.bytes + offset, bytes}, &usage);
    }
    return usage;
}

/* ---- Occupancy ---- */

/* Since compute capability 7.0, a multiprocessor has four register files. */
enum {
    FILES = 4,
    FILE_REGISTERS = 16384,
    GRANULE = 8,
    WARP = 32,
    MOST_WARPS = 64,
    MOST_BLOCKS = 32
};

static uint32_t resident_blocks(uint32_t registers, uint32_t group_items) {
    uint32_t warps = QUOIN_MIN(FILES * (FILE_REGISTERS / (registers * WARP)), MOST_WARPS);
    return QUOIN_MIN(warps / ((group_items + WARP - 1) / WARP), MOST_BLOCKS);
}

uint32_t quoin_cuda_blocks_within_reach(uint32_t registers, uint32_t group_items, bool polls) {
    enum { MOST_EXCESS = 4, MOST_EXCESS_BY_POLLS = 16, ENOUGH_ITEMS = 48 * WARP };
    if (!registers)
        return 0;
    uint32_t allotted = (uint32_t)quoin_align_up(registers, GRANULE);
    uint32_t blocks = resident_blocks(allotted, group_items);
    bool tries_harder = polls && blocks * group_items < ENOUGH_ITEMS;
    uint32_t most_excess = tries_harder ? MOST_EXCESS_BY_POLLS : MOST_EXCESS;
    for (uint32_t fewer = allotted - GRANULE; fewer && registers - fewer <= most_excess;
         fewer -= GRANULE)
        if (resident_blocks(fewer, group_items) > blocks)
            return resident_blocks(fewer, group_items);
    return 0;
}
