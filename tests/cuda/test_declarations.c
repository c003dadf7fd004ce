/* Our declarations of NVIDIA's driver, against its own header. */
#include <stdio.h>

#include "backend/cuda/driver.h"
#include "testing.h"

#ifdef QUOIN_HAS_CUDA_H
#include <cuda.h>
#endif

#if defined(CUDA_VERSION) && CUDA_VERSION >= 12030

static void constants_have_nvidias_values(void **state) {
    (void)state;
#define X(name, value, theirs) assert_int_equal(QUOIN_CU_##name, theirs);
    QUOIN_CUDA_CONSTANTS(X)
#undef X
}

#define SAME_PLACE(ours, field, theirs, their_field) \
    assert_int_equal(offsetof(ours, field), offsetof(theirs, their_field))

static void structs_have_nvidias_layouts(void **state) {
    (void)state;
    assert_int_equal(sizeof(cu_launch_attribute), sizeof(CUlaunchAttribute));
    SAME_PLACE(cu_launch_attribute, value, CUlaunchAttribute, value);
    assert_int_equal(sizeof(cu_launch_config), sizeof(CUlaunchConfig));
    SAME_PLACE(cu_launch_config, group_size, CUlaunchConfig, blockDimX);
    SAME_PLACE(cu_launch_config, shared_bytes, CUlaunchConfig, sharedMemBytes);
    SAME_PLACE(cu_launch_config, stream, CUlaunchConfig, hStream);
    SAME_PLACE(cu_launch_config, attribute_count, CUlaunchConfig, numAttrs);
    assert_int_equal(sizeof(cu_kernel_node), sizeof(CUDA_KERNEL_NODE_PARAMS_v2));
    SAME_PLACE(cu_kernel_node, groups, CUDA_KERNEL_NODE_PARAMS_v2, gridDimX);
    SAME_PLACE(cu_kernel_node, shared_bytes, CUDA_KERNEL_NODE_PARAMS_v2, sharedMemBytes);
    SAME_PLACE(cu_kernel_node, parameters, CUDA_KERNEL_NODE_PARAMS_v2, kernelParams);
    assert_int_equal(sizeof(cu_edge), sizeof(CUgraphEdgeData));
    SAME_PLACE(cu_edge, type, CUgraphEdgeData, type);
    assert_int_equal(sizeof(cu_tensor_map), sizeof(CUtensorMap));
    assert_int_equal(_Alignof(cu_tensor_map) % _Alignof(CUtensorMap), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(constants_have_nvidias_values),
                                       cmocka_unit_test(structs_have_nvidias_layouts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void) {
    puts("skipped: there is no cuda.h of version 12.3 or later");
    return 77;
}

#endif
