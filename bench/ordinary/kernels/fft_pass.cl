// One radix-2 pass of a Stockham FFT, which joins transforms of length `span`.
__kernel void fft_pass(__global float2 *out, __global const float2 *in, uint span) {
    uint i = get_global_id(0), pairs = get_global_size(0);
    uint k = i & (span - 1);
    float angle = -M_PI_F * k / span;
    float c = cos(angle), s = sin(angle);
    float2 a = in[i], b = in[i + pairs];
    float2 turned = (float2)(b.x * c - b.y * s, b.x * s + b.y * c);
    uint j = 2 * i - k;
    out[j] = a + turned;
    out[j + span] = a - turned;
}
