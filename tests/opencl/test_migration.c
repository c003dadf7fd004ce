/* Memory objects that several devices of one context use. */
#include <pthread.h>
#include <stdlib.h>

#include "rig.h"

enum { ROUNDS = 150 };

typedef struct fixture {
    rig rig;
    cl_uint count;
    cl_command_queue queues[RIG_MAX_DEVICES];
    cl_mem whole, parts[RIG_MAX_DEVICES]; /* a part of 128 bytes for each device */
} fixture;

static int begin(void **state) {
    fixture *t = *state = calloc(1, sizeof *t);
    cl_device_id devices[RIG_MAX_DEVICES];
    t->count = rig_list_devices(devices);
    t->rig.context = clCreateContext(NULL, t->count, devices, NULL, NULL, NULL);
    t->whole = given_buffer(&t->rig, (size_t)128 * t->count);
    for (size_t i = 0; i < t->count; i++) {
        t->rig.device = devices[i];
        t->queues[i] = given_queue(&t->rig, 0);
        t->parts[i] = clCreateSubBuffer(t->whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                        &(cl_buffer_region){128 * i, 128}, NULL);
    }
    return 0;
}

static int end(void **state) {
    fixture *t = *state;
    for (size_t i = 0; i < t->count; i++)
        clReleaseCommandQueue(t->queues[i]), clReleaseMemObject(t->parts[i]);
    clReleaseMemObject(t->whole), clReleaseProgram(t->rig.program),
        clReleaseContext(t->rig.context);
    free(t);
    return 0;
}

static fixture *given_several_devices(void **state) {
    fixture *t = *state;
    if (t->count < 2) {
        print_message("skipped: there is only one device\n");
        skip();
    }
    return t;
}

typedef struct job {
    cl_command_queue queue;
    cl_kernel grind;
    cl_mem part, image; /* the image is a view of the part */
    cl_int status;
} job;

/* Counts in word 0 by a kernel, in word 2 through a map, and in word 3 through the image. */
static void *count_rounds(void *argument) {
    job *j = argument;
    const cl_uint turns = 1;
    const size_t origin[3] = {3}, region[3] = {1, 1, 1};
    j->status = clSetKernelArg(j->grind, 0, sizeof(cl_mem), &j->part) |
                clSetKernelArg(j->grind, 1, sizeof turns, &turns);
    for (int round = 0; round < ROUNDS && !j->status; round++) {
        cl_uint color[4] = {0};
        cl_uint *word = clEnqueueMapBuffer(j->queue, j->part, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                                           8, 4, 0, NULL, NULL, &j->status);
        if (!word)
            break;
        ++*word;
        j->status |= clEnqueueUnmapMemObject(j->queue, j->part, word, 0, NULL, NULL);
        j->status |= clEnqueueTask(j->queue, j->grind, 0, NULL, NULL);
        j->status |= clEnqueueReadImage(j->queue, j->image, CL_TRUE, origin, region, 0, 0, color, 0,
                                        NULL, NULL);
        color[0]++;
        j->status |= clEnqueueFillImage(j->queue, j->image, color, origin, region, 0, NULL, NULL);
    }
    j->status |= clFinish(j->queue);
    return NULL;
}

static void threads_on_their_own_sub_buffers_lose_no_writes(void **state) {
    fixture *t = given_several_devices(state);
    job jobs[RIG_MAX_DEVICES];
    pthread_t threads[RIG_MAX_DEVICES];
    for (size_t i = 0; i < t->count; i++) {
        cl_image_desc desc = {CL_MEM_OBJECT_IMAGE1D_BUFFER, 32, .buffer = t->parts[i]};
        cl_image_format format = {CL_R, CL_UNSIGNED_INT32};
        jobs[i] = (job){t->queues[i], given_kernel(&t->rig, grind_source, "grind"), t->parts[i],
                        .image = clCreateImage(t->rig.context, 0, &format, &desc, NULL, NULL)};
        assert_int_equal(pthread_create(&threads[i], NULL, count_rounds, &jobs[i]), 0);
    }
    for (size_t i = 0; i < t->count; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < t->count; i++) {
        expect_ok(jobs[i].status);
        assert_int_equal(word_at(t->queues[0], t->parts[i], 0), ROUNDS);
        assert_int_equal(word_at(t->queues[0], t->parts[i], 2), ROUNDS);
        assert_int_equal(word_at(t->queues[0], t->parts[i], 3), ROUNDS);
        clReleaseKernel(jobs[i].grind), clReleaseMemObject(jobs[i].image);
    }
}

static void a_mapping_survives_its_buffers_migration(void **state) {
    fixture *t = given_several_devices(state);
    cl_command_queue here = t->queues[t->count - 1], there = t->queues[0];
    const cl_uint nine = 9;
    expect_ok(clEnqueueMigrateMemObjects(here, 1, &t->whole, 0, 0, NULL, NULL));
    expect_ok(clFinish(here));
    cl_uint *word =
        clEnqueueMapBuffer(here, t->whole, CL_TRUE, CL_MAP_WRITE, 20, 4, 0, NULL, NULL, NULL);
    expect_ok(clEnqueueWriteBuffer(there, t->whole, CL_TRUE, 128 + 20, 4, &nine, 0, NULL, NULL));
    *word = 8;
    expect_ok(clEnqueueUnmapMemObject(here, t->whole, word, 0, NULL, NULL));
    expect_ok(clFinish(here));
    assert_int_equal(word_at(there, t->parts[0], 5), 8);
    assert_int_equal(word_at(there, t->parts[1], 5), 9);
}

static void expect_read_to_fail(cl_command_queue queue, cl_mem buffer, size_t index) {
    cl_uint word;
    assert_int_equal(clEnqueueReadBuffer(queue, buffer, CL_TRUE, index * sizeof word, sizeof word,
                                         &word, 0, NULL, NULL),
                     CL_OUT_OF_RESOURCES);
}

/* Failed bytes cannot migrate, and only the queue's thread finds that out. */
static void a_command_whose_memory_cannot_migrate_fails_what_it_writes(void **state) {
    fixture *t = given_several_devices(state);
    cl_command_queue here = t->queues[0], there = t->queues[1];
    cl_kernel grind = given_kernel(&t->rig, grind_source, "grind");
    cl_mem x = given_buffer(&t->rig, 128), y = given_buffer(&t->rig, 128);
    cl_mem failed =
        clCreateSubBuffer(x, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 8}, NULL);
    cl_uint *word = clEnqueueMapBuffer(here, x, CL_TRUE, CL_MAP_WRITE, 20, 4, 0, NULL, NULL, NULL);
    when_grinding(here, grind, failed, 0, NULL);
    assert_int_equal(clFinish(here), CL_OUT_OF_RESOURCES);

    expect_ok(clEnqueueCopyBuffer(there, x, y, 0, 4, 4, 0, NULL, NULL));
    expect_ok(clEnqueueUnmapMemObject(there, x, word, 0, NULL, NULL));
    assert_int_equal(clFinish(there), CL_OUT_OF_RESOURCES);
    assert_int_equal(word_at(there, y, 0), 0);
    expect_read_to_fail(there, y, 1);
    assert_int_equal(word_at(here, x, 4), 0);
    expect_read_to_fail(here, x, 5);

    when_grinding(there, grind, x, 1, NULL);
    assert_int_equal(clFinish(there), CL_OUT_OF_RESOURCES);
    expect_read_to_fail(here, x, 4);
    clReleaseMemObject(failed), clReleaseMemObject(x), clReleaseMemObject(y);
    clReleaseKernel(grind);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_on_their_own_sub_buffers_lose_no_writes),
        cmocka_unit_test(a_mapping_survives_its_buffers_migration),
        cmocka_unit_test(a_command_whose_memory_cannot_migrate_fails_what_it_writes),
    };
    return cmocka_run_group_tests(tests, begin, end);
}
