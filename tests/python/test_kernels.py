"""Programs, launches, failures, streams, profiles and tuning."""

from __future__ import annotations

import array
import asyncio
import contextlib
import decimal
import fractions
import gc
import io
import pickle
import sys
import threading
import uuid
import weakref
from typing import Any

import numpy as np
from common import KERNELS, PackageCase, floats
from numpy.lib.stride_tricks import as_strided

import quoin
from harness import main


class OnlyDLPack:
    """A producer from before DLPack 1.0, without the buffer protocol."""

    def __init__(self, host: Any) -> None:
        self.host = host
        self.__dlpack_device__ = host.__dlpack_device__

    def __dlpack__(self, stream: None = None) -> Any:
        return self.host.__dlpack__()


class Programs(PackageCase):
    def test_a_compile_error_shows_its_line_a_caret_and_a_hint(self) -> None:
        line = "kernel void k(global float *y) { y[0] = expf(1); }"
        with self.failing("COMPILE_FAILED", ":2:41", "use 'exp'", line, " " * 40 + "^"):
            quoin.Program("\n" + line)
        with self.failing("IO_FAILED", "absent.cl"):
            quoin.Program(path=self.folder / "absent.cl")
        with self.refusing("'report', 'contain', 'off'"):
            quoin.Program("", bounds="none")
        with self.refusing("path="):
            quoin.Program(KERNELS)  # type: ignore[arg-type]
        with self.refusing("headers"):
            quoin.Program("", headers={"a.h": b""})  # type: ignore[dict-item]
        with self.assertWarnsRegex(quoin.CompileWarning, "careful"):
            quoin.Program("#warning careful\n")

    def test_kernels_are_found_by_name(self) -> None:
        self.assertEqual(list(self.k)[:2], ["saxpy", "gather"])
        self.assertIs(self.k.saxpy, self.k["saxpy"])
        self.assertEqual(repr(self.k.say), "<quoin.Kernel say(int n)>")
        self.assertFalse(hasattr(self.k, "saxpi"))
        with self.refusing("saxpi"):
            self.k.saxpi  # noqa: B018

    def test_options_headers_and_bounds_reach_the_compiler_and_a_pickle(self) -> None:
        source = '\ufeff#include "b.h"\r\nkernel void k(global int *y) { y[0] = A + B + y[1]; }'
        kernel = quoin.Program(
            source, options="-DA=3", headers={"b.h": "#define B 4"}, bounds="contain"
        ).k
        y = np.zeros(1, "i")
        pickle.loads(pickle.dumps(kernel))(y, items=1)
        self.assert_equal(y, [7])

    def test_a_kernel_follows_its_arrays_unless_its_program_is_bound(self) -> None:
        self.assertIs(quoin.Device("cpu"), quoin.Device("cpu:0"))
        other = quoin.Device("cpu", memory_budget=1 << 24)
        y = quoin.zeros(2, device=other)
        self.k.saxpy(y, floats(2), 3, items=2)
        self.assert_equal(y, [0, 3])
        self.assertEqual(other.stats().launches, 1)
        with self.refusing("x is on quoin.Device("):
            self.k.saxpy(y, quoin.zeros(2), 3, items=2)
        with self.refusing("was made for"):
            quoin.Program(path=KERNELS, device="cpu").saxpy(y, y, 3, items=2)
        with self.failing("NO_DEVICE"):
            quoin.Device("cuda:99")

    def test_a_program_is_the_same_everywhere_and_holds_no_other_device_open(self) -> None:
        path = self.write("k.cl", "kernel void k(global int *y) { *y = 1; }")
        default, other = quoin.Device(), quoin.Device("cpu", memory_budget=1 << 24)
        with quoin.Stream("cpu"):
            kernel = quoin.Program(path=path).k
        path.write_text("kernel void k(global int *y) { *y = 2; }")
        y, host, launches = (
            quoin.zeros(1, "i", device=other),
            np.zeros(1, "i"),
            default.stats().launches,
        )
        kernel(y, items=1)
        kernel(host, items=1)
        self.assertEqual((y.item(), host[0], default.stats().launches), (1, 1, launches + 1))
        alive = weakref.ref(other)
        del other, y
        gc.collect()
        self.assertIsNone(alive())

    def test_a_program_and_its_device_end_without_the_collector(self) -> None:
        gc.disable()
        self.addCleanup(gc.enable)
        device = quoin.Device("cpu", memory_budget=1 << 24)
        kernel, alive = quoin.Program(path=KERNELS, device=device).saxpy, weakref.ref(device)
        del device, kernel
        self.assertIsNone(alive())

    def test_native_source_takes_numpys_scalars(self) -> None:
        backend = quoin.Device().info.backend
        if backend == "cpu":
            self.skipTest("the CPU has no language of its own")
        language, source = {
            "cuda": ("cuda", 'extern "C" __global__ void k(int *y, int n) { *y += n; }'),
            "metal": (
                "msl",
                "kernel void k(device int *y [[buffer(0)]], constant int &n [[buffer(1)]])"
                "{ *y += n; }",
            ),
        }[backend]
        kernel, y = quoin.Program(source, language=language).k, np.ones(1, "i")
        kernel(y, np.int32(4), groups=1, group_size=1)
        kernel(y, np.array((2,), [("n", "i4")])[()], groups=1, group_size=1)
        self.assert_equal(y, [7])
        with self.refusing("numpy.int32"):
            kernel(y, 4, groups=1, group_size=1)


class Arguments(PackageCase):
    def test_any_host_array_holds_the_result_when_the_call_returns(self) -> None:
        listed, host, raw = array.array("f", [1, 2]), floats(2), bytearray(8)
        for y in (listed, OnlyDLPack(host), memoryview(raw).cast("f")):
            self.k.saxpy(y, np.broadcast_to(floats(2), (1, 2)), np.float32(2), items=2)
        self.assertEqual((list(listed), list(host)), ([1, 4], [0, 3]))
        self.assert_equal(np.frombuffer(raw, "f"), [0, 2])
        self.k.saxpy(floats(0), floats(0), 1, items=0)

    def test_an_input_may_be_changed_as_soon_as_the_call_returns(self) -> None:
        y, x = quoin.zeros(1 << 16), np.empty(1 << 16, "f")
        references = sys.getrefcount(x)
        for step in range(20):
            x[:] = step
            self.k.saxpy(y, x, 1, items=y.shape)
        self.assert_equal(y, np.full(y.shape, 190))
        self.assertEqual(sys.getrefcount(x), references)

    def test_host_arrays_that_overlap_are_known_to(self) -> None:
        host = floats(4)
        self.k.echo(host[1:3], host[1:], items=2)
        self.assert_equal(host, [0, 21, 32, 3])

    def test_strides_reach_only_a_kernel_that_asks_for_them(self) -> None:
        host = floats(4, 6)
        for x in (
            host.T[:3, :2],
            quoin.array(host)[::2, 1::2].T,
            np.broadcast_to(host[1, 1], (3, 2)),
        ):
            with self.refusing("'x' is not contiguous", "saxpy", "quoin_stride"):
                self.k.saxpy(floats(6), x, 1, items=6)
            y, expected = np.full((6, 4), -1, "f"), np.full((6, 4), -1, "f")
            expected[1::2, ::2] = 2 * np.asarray(x)
            self.k.double_strided(y[1::2, ::2], x, items=(2, 3))
            self.assert_equal(y, expected)

    def test_every_kind_of_parameter(self) -> None:
        pairs = np.array([(2, 0.25), (3, 1.5)], [("count", "i4"), ("weight", "f4")])
        wide = floats(16)
        wide = wide[1:9] if wide.ctypes.data % 32 == 0 else wide[:8]
        y = quoin.empty(9)
        arrays = (y, pairs, np.array([1 + 2j], "c8"), np.array([False, True]), wide, None)
        values = (pairs[1], (1, 2, 3.5), np.array(9, "u1"), 2**63, quoin.local(4))
        self.k.values(*arrays, *values, groups=1, group_size=1)
        self.assert_equal(y, [1.5, 2, 1, wide[7], 1, 4.5, 3.5, 9, 8])
        for index, value, part in (
            (1, np.zeros(2, "i4,i4,i4"), "records of 12 bytes"),
            (1, np.zeros(2, [("a", "O")]), "no kernel can use"),
            (2, np.zeros(1, "c16"), "complex numbers of 16 bytes"),
            (6, 1, "a NumPy record, or bytes"),
            (6, pairs.astype(">i4,>f4")[1], "this machine's byte order"),
            (6, np.array([None]), "a NumPy record, or bytes"),
            (7, (1, 2), "3 numbers"),
            (7, "123", "3 numbers"),
            (7, (1, 2, decimal.Decimal("1e400")), "3 numbers that fit"),
            (7, (1, 2, 1e99), "3 numbers that fit"),
            (8, -1, "does not fit type uint"),
            (9, 2**64, "a number that fits"),
            (9, fractions.Fraction(2**61 + 1, 2), "a number that fits"),
            (10, 4, "quoin.local(bytes)"),
        ):
            arguments = [*arrays, *values]
            arguments[index] = value
            with self.subTest(part), self.refusing(part):
                self.k.values(*arguments, groups=1, group_size=1)

    def test_large_integers_and_repeated_records_arrive_exactly(self) -> None:
        y, pairs = np.zeros(4, "u8"), np.broadcast_to(np.array((7, 0), "i4,f4"), 3)
        given = [2**63 + 1, 2, 2**60 + 1]
        self.k.exact(y, pairs, (given[0], 2.0), fractions.Fraction(given[2]), items=1)
        self.assertEqual(y.tolist(), [*given, 7])

    def test_an_image_is_refused_by_name(self) -> None:
        kernel = quoin.Program("kernel void k(image2d_t picture) {}").k
        with self.refusing("'picture' is image2d_t"):
            kernel(floats(4), items=1)

    def test_every_kind_of_grid(self) -> None:
        counts = quoin.array([2, 2, 1], "u4")
        grids: list[dict[str, Any]] = [{"items": [6, 2]}, {"groups": (2, 2)}, {"groups": counts}]
        for grid in grids:
            y = quoin.zeros((2, 6), "i")
            self.k.ids(y, group_size=3, **grid)
            self.assert_equal(y, [[0, 1, 2, 10, 11, 12], [100, 101, 102, 110, 111, 112]])
        self.k.ids(y, items=(6, 1), group_size=3, origin=(0, 5))
        self.assertEqual(y[0, 4].item(), 511)

    def test_a_mistake_raises_at_once_and_leaves_the_output_alone(self) -> None:
        y, x, one = quoin.array(floats(4)), floats(4), {"items": 4}
        mistakes: list[tuple[str, tuple[Any, ...], dict[str, Any]]] = [
            ("'x' points to float, but was given a tensor of double", (y, np.ones(4), 1), one),
            ("given a tensor of int", (y, quoin.zeros(4, "i"), 1), one),
            ("format '>f'", (y, x.astype(">f4"), 1), one),
            ("negative", (y, x[::-1], 1), one),
            ("negative, or too large", (y, as_strided(x, (5,), (2**62,)), 1), one),
            ("x must be an array", (y, [1, 2, 3, 4], 1), one),
            ("read-only", (np.frombuffer(bytes(16), "f"), x, 1), one),
            ("takes a number", (y, x, x), one),
            ("takes a number", (y, x, "1"), one),
            ("takes 3 arguments, but was given 2", (y, x), one),
            ("takes 3 arguments, but was given 40", (y, x, *[1] * 38), one),
            ("either items= or groups=", (y, x, 1), {}),
            ("either items= or groups=", (y, x, 1), {"items": 4, "groups": 1}),
            ("not 'grid'", (y, x, 1), {"grid": 4}),
            ("not negative", (y, x, 1), {"items": -1}),
            ("fit int64", (y, x, 1), {"items": 4, "origin": 2**63 + 5}),
            ("given 4.0", (y, x, 1), {"items": 4.0}),
            ("one to three", (y, x, 1), {"items": ()}),
            ("quoin.Stream", (y, x, 1), {"items": 4, "stream": 0}),
        ]
        for part, arguments, grid in mistakes:
            with self.subTest(part), self.refusing(part):
                self.k.saxpy(*arguments, **grid)
        self.assert_equal(y, x)


class Failures(PackageCase):
    def test_a_fault_follows_the_data_until_that_is_overwritten(self) -> None:
        bad, derived = quoin.zeros(4, label="bad"), quoin.zeros(4)
        self.k.gather(bad, floats(4), 4, items=4)
        for _ in range(2):
            self.k.saxpy(derived, bad, 1, items=4)
            with self.failing("OUT_OF_BOUNDS", "kernels.cl:7:", "x[4]", "buffer 'bad'"):
                derived.numpy()
        host = floats(4)
        with self.failing("OUT_OF_BOUNDS"):
            self.k.saxpy(host, bad, 1, items=4)
        self.assert_equal(host, floats(4))
        derived[:2] = 5
        self.assert_equal(derived[:2], [5, 5])
        self.k.gather(quoin.out(bad), floats(4), 3, items=4)
        self.assert_equal(bad, [3] * 4)

    def test_a_fault_on_a_host_array_is_raised_by_its_call(self) -> None:
        for y in (floats(4), quoin.from_dlpack(floats(4))):
            with self.failing("OUT_OF_BOUNDS"):
                self.k.gather(y, floats(4), -1, items=4)
            self.k.gather(y, floats(4), 2, items=4)
            self.assert_equal(y, [2] * 4)

    def test_synchronize_raises_what_nothing_else_has(self) -> None:
        self.k.gather(quoin.zeros(4), floats(4), 77, items=4)
        with self.failing("OUT_OF_BOUNDS", "x[88]"):
            self.k.gather(floats(4), floats(4), 88, items=4)
        with self.failing("OUT_OF_BOUNDS", "x[77]"):
            quoin.synchronize()

        first, x = quoin.zeros(4), quoin.zeros(4)
        self.k.gather(first, x, 5, items=4)
        self.k.gather(quoin.zeros(4), x, 6, items=4)
        with self.failing("OUT_OF_BOUNDS", "x[5]"):
            first.numpy()
        with self.failing("OUT_OF_BOUNDS", "x[6]"):
            quoin.Device().stream.synchronize()

        self.k.gather(quoin.zeros(4), x, 7, items=4, stream=quoin.Stream())
        thread = threading.Thread(target=self.k.gather.bind(quoin.zeros(4), x, 8, items=4))
        thread.start()
        thread.join()
        with self.failing("OUT_OF_BOUNDS", "for 1 more"):
            quoin.synchronize()

    def test_one_devices_many_failures_do_not_hide_anothers(self) -> None:
        x, other = quoin.zeros(1), quoin.zeros(1, device=quoin.Device("cpu", memory_budget=1 << 24))
        for index in range(1, 260):
            self.k.gather(quoin.zeros(1), x, index, items=1)
        self.k.gather(floats(1), x, 0, items=1)
        self.k.gather(other, other, 5, items=1)
        with self.failing("OUT_OF_BOUNDS", "x[5]"):
            other.device.synchronize()
        with self.failing("OUT_OF_BOUNDS", "more causes"):
            x.device.synchronize()

    def test_an_error_survives_a_pickle(self) -> None:
        for error in (quoin.Error("a", "CANCELLED"), quoin.ArgumentError("b")):
            twin = pickle.loads(pickle.dumps(error))
            self.assertEqual(
                (type(twin), twin.code, str(twin)), (type(error), error.code, str(error))
            )


class Streams(PackageCase):
    def test_streams_order_themselves(self) -> None:
        first, second = quoin.Stream(), quoin.Stream()
        a, b = quoin.array(np.ones(256, "f")), quoin.zeros(256)
        for _ in range(8):
            with first:
                self.k.saxpy(b, a, 1, items=256)
            self.k.saxpy(a, b, 1, items=256, stream=second)
        self.assert_equal(a, [1597] * 256)

    def test_each_task_has_its_own_current_stream(self) -> None:
        async def task(device: quoin.Device) -> bool:
            with quoin.Stream(device):
                await asyncio.sleep(0)
                return quoin.zeros(1).device is device

        async def both() -> Any:
            return await asyncio.gather(*(task(quoin.Device("cpu", cache_dir="")) for _ in "ab"))

        self.assertEqual(asyncio.run(both()), [True, True])

    def test_a_time_out_leaves_the_work_until_it_is_cancelled(self) -> None:
        x, stream = quoin.zeros(2), quoin.Stream(label="side")
        self.k.spin(x, items=1, stream=stream)
        with self.failing("TIMED_OUT", "'spin' is still running on 'side'"):
            stream.synchronize(timeout=0.02)
        stream.cancel()
        with self.failing("CANCELLED"):
            x.wait()

    def test_a_stream_without_a_label_is_not_the_threads_own(self) -> None:
        x = quoin.zeros(2, device=quoin.Device("cpu", memory_budget=1 << 24))
        self.k.spin(x, items=1)
        quoin.Stream(x.device, label=None).cancel()
        with self.failing("TIMED_OUT"):
            x.device.synchronize(timeout=0.02)
        x.device.cancel()

    def test_a_wait_limit_stops_work_in_the_callers_memory(self) -> None:
        device, host = quoin.Device("cpu", wait_limit=0.5), np.ones(2, "f")
        with quoin.Stream(device):
            self.k.spin(host, items=1)
            host[0] = 0
            with self.failing("TIMED_OUT"):
                self.k.spin(host, items=1)
        device.synchronize(timeout=0)

    def test_a_profile_counts_and_times_its_launches(self) -> None:
        y = quoin.zeros(1 << 16)
        with quoin.Profile() as outer:
            self.k.saxpy(y, floats(1 << 16), 1, items=y.size)
            with quoin.Profile() as inner:
                self.k.saxpy(y, floats(1 << 16), 1, items=y.size)
        self.assertEqual((outer.launches, inner.launches), (2, 1))
        self.assertTrue(outer.seconds > inner.seconds > 0)
        with self.failing("OUT_OF_BOUNDS"), quoin.Profile():
            self.k.gather(y, floats(4), 4, items=4)

    def test_tuning_runs_one_candidate_once(self) -> None:
        key, host, ours = str(uuid.uuid4()), floats(64), quoin.array(floats(64))
        for y in (host, ours):
            ways = [
                self.k.saxpy.bind(y, floats(64), 1, items=64, group_size=n) for n in (1 << 20, 64)
            ]
            self.assertEqual(quoin.tune(key, ways), 1)
            ways[1]()
            self.assert_equal(y, 3 * floats(64))
        with self.refusing("bind"):
            quoin.tune(key, [self.k.saxpy])  # type: ignore[list-item]

    def test_printf_reaches_sys_stdout_before_the_wait_ends(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            for n in range(3):
                self.k.say(n, items=1)
            quoin.synchronize()
        self.assertEqual(output.getvalue(), "number 0\nnumber 1\nnumber 2\n")

    def test_the_memory_report_names_the_largest_arrays(self) -> None:
        device = quoin.Device(memory_budget=1 << 24)
        weights = quoin.empty(1 << 21, device=device, label="weights")
        with self.failing("OUT_OF_MEMORY", "'weights'"):
            quoin.empty(3 << 20, device=device)
        self.assertEqual(device.memory_report().largest, [("weights", weights.nbytes)])
        del weights
        device.memory_cleanup()
        self.assertEqual(device.memory_report().reserved_bytes, 0)
        self.assertIn(device.name, [entry.name for entry in quoin.devices() if entry.present])


if __name__ == "__main__":
    main()
