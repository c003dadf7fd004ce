/* maps.c: the tensor maps in an argument block, as base/abi/cuda.h describes them. */
#include <string.h>

#include "backend/cuda/device.h"
#include "base/abi/cuda.h"

enum { MAP_RANK = 4, LEAST_STRIDE_BYTES = 16 };

_Static_assert(sizeof(cu_tensor_map) == QUOIN_ABI_CUDA_MAP_BYTES, "a map fills its place");

/* An integer type has the bits copied as they are. */
static int type_of_size(uint32_t size) {
    switch (size) {
    case 1: return QUOIN_CU_MAP_UINT8;
    case 2: return QUOIN_CU_MAP_UINT16;
    case 4: return QUOIN_CU_MAP_UINT32;
    default: return QUOIN_CU_MAP_UINT64;
    }
}

static cu_result encode_map(const quoin_cuda_driver *cu, const quoin_abi_map *map,
                            const quoin_abi_parameter *parameter, char *block) {
    quoin_abi_span span;
    quoin_abi_matrices stack;
    memcpy(&span, block + parameter->offset, sizeof span);
    memcpy(&stack, block + parameter->matrices_offset, sizeof stack);
    if (!stack.outer) /* only code that never runs names this map */
        return 0;
    const uint64_t extents[MAP_RANK] = {stack.columns, stack.rows, stack.inner, stack.outer};
    uint64_t strides[MAP_RANK - 1] = {stack.row_stride, stack.inner_stride, stack.outer_stride};
    for (size_t i = 0; i < QUOIN_COUNT(strides); i++)
        strides[i] = extents[i + 1] > 1 ? strides[i] * parameter->size : LEAST_STRIDE_BYTES;
    const uint32_t box[MAP_RANK] = {QUOIN_ABI_CUDA_BOX_BYTES / parameter->size, map->box_rows, 1,
                                    1};
    static const uint32_t steps[MAP_RANK] = {1, 1, 1, 1};

    /* The driver writes a map only to an aligned address. A launch copies the block from any. */
    cu_tensor_map encoded;
    cu_result result = cu->cuTensorMapEncodeTiled(
        &encoded, type_of_size(parameter->size), MAP_RANK, (void *)(uintptr_t)span.address, extents,
        strides, box, steps, QUOIN_CU_MAP_NO_INTERLEAVE, QUOIN_CU_MAP_SWIZZLE_128,
        QUOIN_CU_MAP_PROMOTE_128, QUOIN_CU_MAP_ZERO_FILL);
    if (!result)
        memcpy(block + map->offset, &encoded, sizeof encoded);
    return result;
}

quoin_error *quoin_cuda_encode_maps(const quoin_cuda_driver *cu, const quoin_manifest *manifest,
                                    void *block) {
    for (uint32_t i = 0; i < manifest->map_count; i++) {
        const quoin_abi_map *map = &manifest->maps[i];
        const quoin_abi_parameter *parameter = &manifest->parameters[map->parameter];
        cu_result result = encode_map(cu, map, parameter, block);
        if (result)
            return quoin_error_wrap(quoin_cuda_check(result, "encoding a tensor map"),
                                    "describing argument '%s' of kernel '%s' to the GPU",
                                    parameter->name, manifest->name);
    }
    return NULL;
}
