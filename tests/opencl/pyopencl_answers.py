"""PyOpenCL's array arithmetic, reductions and scans give NumPy's answers on the driver."""

import sys

import numpy as np

try:
    import pyopencl as cl
    import pyopencl.array as cl_array
    from pyopencl import clmath
    from pyopencl.scan import InclusiveScanKernel
except ImportError:
    print("skipped: PyOpenCL is not installed")
    sys.exit(77)


def main() -> None:
    (platform,) = (p for p in cl.get_platforms() if p.name == "Quoin")
    context = cl.Context(platform.get_devices()[:1])
    queue = cl.CommandQueue(context)
    random = np.random.default_rng(1)
    x, y = random.random((2, 100_003), dtype=np.float32)
    counts = random.integers(-100, 100, x.size, dtype=np.int32)
    device_x, device_y = cl_array.to_device(queue, x), cl_array.to_device(queue, y)
    device_counts = cl_array.to_device(queue, counts)

    result = (device_x * 2 + clmath.exp(device_y) / (device_x + 1)).get()
    np.testing.assert_allclose(result, x * 2 + np.exp(y) / (x + 1), rtol=1e-6)
    np.testing.assert_equal(cl_array.sum(device_counts).get(), counts.sum())
    np.testing.assert_equal(cl_array.max(device_x).get(), x.max())
    exact = np.dot(x.astype(np.float64), y.astype(np.float64))
    np.testing.assert_allclose(cl_array.dot(device_x, device_y).get(), exact, rtol=1e-5)
    InclusiveScanKernel(context, counts.dtype, "a + b", neutral="0")(device_counts)
    np.testing.assert_array_equal(device_counts.get(), np.cumsum(counts))


if __name__ == "__main__":
    main()
