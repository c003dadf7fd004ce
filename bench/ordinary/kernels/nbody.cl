// The pull of all bodies on each. A body's w is its mass.
__kernel void nbody(__global float4 *acceleration, __global const float4 *body, int count,
                    float softening) {
    int i = get_global_id(0);
    if (i >= count)
        return;
    float3 self = body[i].xyz, pull = (float3)(0.0f);
    for (int j = 0; j < count; j++) {
        float4 other = body[j];
        float3 d = other.xyz - self;
        float inverse = rsqrt(dot(d, d) + softening);
        pull += d * (other.w * inverse * inverse * inverse);
    }
    acceleration[i] = (float4)(pull, 0.0f);
}
