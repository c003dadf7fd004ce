// Softened Lennard-Jones forces, from each particle's list of neighbours.
__kernel void neighbours(__global float4 *force, __global const float4 *position,
                         __global const uint *listed, __global const uint *list, uint count,
                         float cutoff_squared) {
    uint i = get_global_id(0);
    if (i >= count)
        return;
    float4 self = position[i], sum = (float4)(0.0f);
    for (uint k = 0; k < listed[i]; k++) {
        float4 other = position[list[k * count + i]];
        float dx = self.x - other.x, dy = self.y - other.y, dz = self.z - other.z;
        float r2 = dx * dx + dy * dy + dz * dz;
        if (r2 < cutoff_squared) {
            float s2 = 1.0f / (r2 + 0.5f), s6 = s2 * s2 * s2;
            float scale = 24.0f * s2 * s6 * (2.0f * s6 - 1.0f);
            sum += (float4)(dx, dy, dz, 0.0f) * scale;
        }
    }
    force[i] = sum;
}
