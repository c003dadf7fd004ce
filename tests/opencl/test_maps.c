/* Maps, the application's own memory, and transfers at the edges of what is allowed. */
#include <stdlib.h>

#include "rig.h"

static cl_uint *when_mapping(const rig *t, cl_mem x, cl_map_flags flags, size_t offset,
                             size_t size) {
    cl_int status;
    void *pointer =
        clEnqueueMapBuffer(t->queue, x, CL_TRUE, flags, offset, size, 0, NULL, NULL, &status);
    expect_ok(status);
    return pointer;
}

static void when_unmapping(const rig *t, cl_mem x, void *pointer) {
    expect_ok(clEnqueueUnmapMemObject(t->queue, x, pointer, 0, NULL, NULL));
}

static cl_uint map_count(cl_mem x) {
    cl_uint count;
    expect_ok(clGetMemObjectInfo(x, CL_MEM_MAP_COUNT, sizeof count, &count, NULL));
    return count;
}

static void repeated_maps_share_their_memory(void **state) {
    rig *t = *state;
    cl_mem x = given_buffer(t, 4096);
    cl_mem part =
        clCreateSubBuffer(x, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){256, 64}, NULL);
    cl_uint *first = when_mapping(t, x, CL_MAP_READ, 0, 4096);
    for (cl_uint i = 1; i < 20; i++)
        assert_ptr_equal(when_mapping(t, x, CL_MAP_READ, 0, 4096), first);
    assert_ptr_equal(when_mapping(t, part, CL_MAP_READ, 8, 8), first + 66);
    assert_int_equal(map_count(x), 20);
    for (cl_uint i = 0; i < 20; i++)
        when_unmapping(t, x, first);
    assert_int_equal(map_count(x), 0);
    assert_int_equal(clEnqueueUnmapMemObject(t->queue, x, first, 0, NULL, NULL), CL_INVALID_VALUE);
    clReleaseMemObject(x), clReleaseMemObject(part); /* the sub-buffer is still mapped */
}

/* OpenCL does not promise to show such a write, so it tells whether the map was a copy. */
static void a_map_is_in_place_on_unified_memory(void **state) {
    rig *t = *state;
    cl_mem x = given_buffer(t, 128);
    cl_uint *word = when_mapping(t, x, CL_MAP_WRITE, 4, 4);
    *word = 5;
    assert_int_equal(word_at(t->queue, x, 1), has_unified_memory(t) ? 5 : 0);
    when_unmapping(t, x, word);
    assert_int_equal(word_at(t->queue, x, 1), 5);
    clReleaseMemObject(x);
}

static void CL_CALLBACK note_word(cl_mem memory, void *words) {
    (void)memory;
    ((cl_uint *)words)[2] = ((cl_uint *)words)[0];
}

static void a_host_pointer_is_mapped_where_it_is(void **state) {
    rig *t = *state;
    cl_kernel grind = given_kernel(t, grind_source, "grind");
    cl_uint *memory = aligned_alloc(128, 256);
    for (size_t shift = 0; shift < 2; shift++) {
        cl_uint *words = memory + shift;
        words[0] = 10;
        cl_mem x = clCreateBuffer(t->context, CL_MEM_USE_HOST_PTR, 128, words, NULL);
        when_grinding(t->queue, grind, x, 1, NULL);
        assert_ptr_equal(when_mapping(t, x, CL_MAP_READ | CL_MAP_WRITE, 0, 8), words);
        assert_int_equal(words[0], 11);
        words[0] = 20;
        when_unmapping(t, x, words);
        when_grinding(t->queue, grind, x, 1, NULL);
        assert_int_equal(word_at(t->queue, x, 0), 21);

        /* Memory that the device uses in place is not handed back while a kernel writes it. */
        when_grinding(t->queue, grind, x, 1 << 20, NULL);
        expect_ok(clSetMemObjectDestructorCallback(x, note_word, words));
        clReleaseMemObject(x);
        assert_int_equal(words[2], has_unified_memory(t) && !shift ? 22 : 20);
    }
    free(memory);
    clReleaseKernel(grind);
}

/* The callback may free the read's destination. */
static void a_destructor_callback_follows_a_read_that_does_not_block(void **state) {
    rig *t = *state;
    cl_kernel grind = given_kernel(t, grind_source, "grind");
    cl_uint words[3] = {10};
    cl_mem x = clCreateBuffer(t->context, CL_MEM_USE_HOST_PTR, 8, words, NULL);
    expect_ok(clSetMemObjectDestructorCallback(x, note_word, words));
    when_grinding(t->queue, grind, x, 1 << 21, NULL);
    expect_ok(clEnqueueReadBuffer(t->queue, x, CL_FALSE, 0, 8, words, 0, NULL, NULL));
    clReleaseMemObject(x);
    expect_ok(clFinish(t->queue));
    assert_int_equal(words[2], 11);
    clReleaseKernel(grind);
}

/* Programs map a buffer, with any flags, to get fast host memory for their transfers. A mapping
 * that is a copy, and of so large a buffer, is given back to the system when it ends. */
static void an_unmap_follows_a_read_into_the_mapping(void **state) {
    rig *t = *state;
    cl_kernel grind = given_kernel(t, grind_source, "grind");
    cl_mem x = given_buffer(t, 128), staging = clCreateBuffer(t->context, 0, 65 << 20, NULL, NULL);
    cl_uint *word = when_mapping(t, staging, CL_MAP_READ, 0, 4);
    when_grinding(t->queue, grind, x, 1 << 21, NULL);
    expect_ok(clEnqueueReadBuffer(t->queue, x, CL_FALSE, 0, 4, word, 0, NULL, NULL));
    when_unmapping(t, staging, word);
    clReleaseMemObject(staging);
    assert_int_equal(word_at(t->queue, x, 0), 1);
    clReleaseMemObject(x), clReleaseKernel(grind);
}

static void failed_bytes_cannot_be_mapped_but_to_be_overwritten(void **state) {
    rig *t = *state;
    cl_kernel grind = given_kernel(t, grind_source, "grind");
    cl_mem x = given_buffer(t, 8);
    when_grinding(t->queue, grind, x, 0, NULL);
    assert_int_equal(clFinish(t->queue), CL_OUT_OF_RESOURCES);
    cl_int status;
    assert_null(
        clEnqueueMapBuffer(t->queue, x, CL_TRUE, CL_MAP_READ, 0, 8, 0, NULL, NULL, &status));
    assert_int_equal(status, CL_OUT_OF_RESOURCES);
    assert_int_equal(map_count(x), 0);

    cl_uint *words = when_mapping(t, x, CL_MAP_WRITE_INVALIDATE_REGION, 0, 8);
    words[0] = words[1] = 3;
    when_unmapping(t, x, words);
    when_grinding(t->queue, grind, x, 1, NULL);
    assert_int_equal(word_at(t->queue, x, 0), 4);
    clReleaseMemObject(x), clReleaseKernel(grind);
}

static void a_fill_may_have_no_bytes(void **state) {
    rig *t = *state;
    cl_mem x = given_buffer(t, 16);
    cl_uint seven = 7;
    cl_event filled;
    expect_ok(clEnqueueFillBuffer(t->queue, x, &seven, 4, 0, 0, 0, NULL, NULL));
    expect_ok(clEnqueueFillBuffer(t->queue, x, &seven, 4, 16, 0, 0, NULL, &filled));
    expect_ok(clWaitForEvents(1, &filled));
    assert_int_equal(clEnqueueFillBuffer(t->queue, x, &seven, 4, 20, 0, 0, NULL, NULL),
                     CL_INVALID_VALUE);
    assert_int_equal(word_at(t->queue, x, 0), 0);
    clReleaseEvent(filled), clReleaseMemObject(x);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repeated_maps_share_their_memory),
        cmocka_unit_test(a_map_is_in_place_on_unified_memory),
        cmocka_unit_test(a_host_pointer_is_mapped_where_it_is),
        cmocka_unit_test(a_destructor_callback_follows_a_read_that_does_not_block),
        cmocka_unit_test(an_unmap_follows_a_read_into_the_mapping),
        cmocka_unit_test(failed_bytes_cannot_be_mapped_but_to_be_overwritten),
        cmocka_unit_test(a_fill_may_have_no_bytes),
    };
    return rig_run(tests, sizeof tests / sizeof *tests);
}
