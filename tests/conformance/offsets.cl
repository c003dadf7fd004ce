/* Offsets that overflow, lanes past a vector, and pointers that must keep their bounds. Each kernel
 * is launched with one form at a time. */

typedef struct {
    int head, items[3];
} row;

constant int table[4] = {1, 2, 3, 4};

/* With i = 2^62, each form reads element 0 or 1 of something if offsets wrap. */
int read_far(global int *in, local int *shared, int form, long i, int one) {
    int own[4] = {1, 2, 3, 4};
    global int *p = in;
    global char *bytes = (global char *)in;
    size_t id = get_global_id(0);
    switch (form) {
    case 0: return in[i + id];
    case 1: return in[(ulong)i * 2 + id];
    case 2: return *(in - i);
    case 3: return ((global row *)in)[i / 4].items[id & 1];
    case 4: return ((global row *)in)[i / 8].items[i / 2];
    case 5: return ((global row *)in)[i].items[-i];
    case 6: return *(bytes + i + i + i + i);
    case 7: return vload4(i, in).x;
    case 8: return vload_half4(i, (global half *)in).x != 0;
    case 9: return own[i + one];
    case 10: return shared[i];
    case 11: return table[i];
    case 12: return in[1L << 62];
    case 13: return table[LONG_MIN];
    case 14: return in[i >> 30];
    case 15: return own[(i >> 32) + id];
    case 16: return in[i + (id * id & 3)];
    case 17: return in[min(id, (size_t)one) + i * (id < 1000)];
    case 18: return ((global int(*)[1 << 28])in)[i >> 28][0];
    case 19:
        for (int trip = 0; trip < 64 * one; trip++)
            p += i >> 6;
        return *p;
    case 20:
        for (int trip = 0; trip < 1024 * one; trip++)
            p = (global int *)((global int(*)[1 << 22])p + (one << 30));
        return *p;
    case 21: return ((global float3 *)in)[i + id].y != 0;
    case 22: return ((global short *)in)[2 * i + id + 1];
    default: return atomic_add(in + i, 0);
    }
}

kernel void reads(global int *out, global int *in, int form, long i, int one) {
    local int shared[4];
    shared[get_local_id(0) & 3] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = read_far(in, shared, form, i, one);
}

kernel void writes(global int *out, int form, long i) {
    local int shared[8];
    if (form == 0) {
        out[i + get_global_id(0)] = 7;
    } else if (form == 1) {
        vstore4((int4)7, i, out);
    } else if (form == 2) {
        vstorea_half3((float3)7, i, (global half *)out);
    } else if (form == 3) {
        atomic_xchg(out - i, 7);
    } else if (form == 4) {
        ((global int4 *)out)[0][i >> 30] = 7;
    } else {
        if (get_local_id(0) < 8)
            shared[get_local_id(0)] = get_local_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        event_t copied = async_work_group_strided_copy(out, shared, 8, i, 0);
        wait_group_events(1, &copied);
    }
}

kernel void neighbour(global int *out, long i) {
    out[i + get_global_id(0) + 2] = 7;
}

kernel void tiles(global float *out, long i) {
    quoin_tile_store(out + i, 16, quoin_tile_fill(7));
}

/* With in[k] = k, each term is the work-item's id. */
kernel void returns(global int *out, global const int *in, long far, size_t zero, int one) {
    size_t id = get_global_id(0), last = get_global_size(0) - 1 + zero;
    global const int *next = in + 1, *walker = in + id;
    for (int trip = 0; trip < 6 * one; trip++)
        walker += trip < 3 ? far : -far;
    out[id] = next[id + zero - 1] + (in + far)[id - far] + (in - far)[far + id] + *walker +
              (last - in[last - id]) + *(in + id - (zero - 1) - 1) +
              in[(id + (1UL << 63) + zero) * 2 / 2] + vload2(zero - 1, next + 1 + id).x;
}

kernel void lanes(global int *out, global int4 *vectors, int form, long i) {
    int4 v = (int4)(1, 2, 3, 4);
    int3 three = v.xyz;
    if (form == 0)
        *out = v[i];
    else if (form == 1)
        *out = three[(int)i - 1];
    else if (form == 2)
        *out = vectors[0][i];
    else if (form == 3)
        *out = vectors[0].wzyx[i];
    else if (form == 4)
        v[i] = 9, *out = v.x + v.y + v.z + v.w - 10;
    else
        vectors[0][i] = 9, *out = vectors[0].x + vectors[0].w + vectors[1].x - 10;
}

typedef struct {
    int length;
    union {
        global int *items;
        size_t address;
    };
} slice;

typedef struct {
    int length;
    global int *items;
} plain_slice;

/* first and second are neighbours in memory. Each form writes through first, at the index. */
kernel void neighbours(global int *first, global int *second, int form, int at) {
    plain_slice both[2] = {{4, second}, {4, first}};
    slice overlaid[2];
    if (form == 0) {
        *(global int *)((size_t)first + 4 * at) = 7;
    } else if (form == 1) {
        ((global int *)(((size_t)first + 3) & ~3UL))[at] = 7;
    } else if (form == 2) {
        both[form - 1].items[at] = 7;
    } else if (form == 3) {
        *(global int *)((size_t)second + ((size_t)(first + at) - (size_t)second)) = 7;
    } else {
        overlaid[form & 1].items = second;
        overlaid[form & 1].address = (size_t)first;
        overlaid[form - 4].items[at] = 7;
    }
}
