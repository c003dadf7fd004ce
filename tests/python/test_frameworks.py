"""Kernels on the tensors of PyTorch and CuPy. Most cases need an NVIDIA GPU."""

from __future__ import annotations

import contextlib
import gc
import importlib
import sys
import threading
import time
import unittest
import weakref
from typing import Any

from common import KERNELS, PackageCase, floats

import quoin
from harness import main

N = 1 << 12
BUSY_CYCLES = 400_000_000  # a fifth of a second


def module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


torch = module("torch")
has_gpu = bool(torch and torch.cuda.is_available())
cupy: Any = module("cupy") if has_gpu else None


@unittest.skipUnless(torch, "PyTorch is not installed")
class TorchOnTheHost(PackageCase):
    def test_a_tensor_holds_the_result_even_if_it_has_a_gradient(self) -> None:
        y, x = torch.ones(4), torch.arange(4.0, requires_grad=True)
        self.k.saxpy(y, torch.nn.Parameter(x), 2, items=y.shape)
        self.assertEqual(y.tolist(), [1, 3, 5, 7])
        y = torch.empty(2, 3)
        self.k.double_strided(y, torch.tensor(4.0).expand(2, 3), items=(3, 2))
        self.assertEqual(y.tolist(), [[8] * 3] * 2)

    def test_memory_is_shared_both_ways(self) -> None:
        theirs = torch.tensor([1.5, -2], dtype=torch.bfloat16)
        ours = quoin.from_dlpack(theirs)
        self.assertEqual(quoin.array(theirs).tobytes(), b"\xc0\x3f\x00\xc0")
        self.assertEqual(torch.from_dlpack(ours).data_ptr(), theirs.data_ptr())
        self.assertEqual(quoin.zeros(1, torch.int16).dtype, "i2")

    def test_a_tensor_whose_memory_is_not_its_values_is_refused(self) -> None:
        older = type("Older", (torch.Tensor,), {"__dlpack_c_exchange_api__": None})
        negated, freed = torch.ones(1, dtype=torch.complex64).conj().imag, torch.ones(8)[4:]
        views = [(negated, "is_neg()"), (freed, "no memory")]
        views += [(tensor.as_subclass(older), part) for tensor, part in views]
        freed.untyped_storage().resize_(0)
        for tensor, part in views:
            with self.refusing(part):
                self.k.saxpy(floats(1), tensor, 1, items=1)
        for tensor in (torch.ones(1, device="meta"), torch.ones(1).to_sparse()):
            with self.refusing("x "):
                self.k.saxpy(floats(1), tensor, 1, items=1)


@unittest.skipUnless(has_gpu, "PyTorch finds no NVIDIA GPU")
class TorchOnTheGpu(PackageCase):
    """Each stream is first kept busy, so that a missing order or a wait on the host shows."""

    def library(self) -> Any:
        return torch

    def ones(self, *shape: int) -> Any:
        return torch.ones(shape, device="cuda")

    def streams(self) -> list[Any]:
        return [torch.cuda.default_stream(), torch.cuda.Stream()]

    def entering(self, stream: Any) -> Any:
        return torch.cuda.stream(stream)

    def keep_busy(self) -> Any:
        """Gives a function that says whether the current stream has got past this point."""
        torch.cuda._sleep(BUSY_CYCLES)
        event = torch.cuda.Event()
        event.record()
        return event.query

    def address(self, tensor: Any) -> int:
        return int(tensor.data_ptr())

    def test_kernels_run_in_place_between_its_operations_with_no_wait(self) -> None:
        device, ours = quoin.Device(), quoin.array(floats(N))
        for stream in self.streams():
            for named in (contextlib.nullcontext(), quoin.Stream()):
                for is_warm in (False, True):
                    with self.entering(stream), named:
                        x, y = self.ones(N), self.ones(N)
                        live_bytes = device.memory_report().live_bytes
                        has_passed = self.keep_busy()
                        for _ in range(10):
                            x += 1
                            self.k.saxpy(y, x, 1, items=N)
                            y *= 2
                        self.k.saxpy(y, ours, 1, items=N)
                        total = y + 0
                        self.assertFalse(is_warm and has_passed())
                        self.assertEqual(device.memory_report().live_bytes, live_bytes)
                        self.assertEqual(total.tolist(), (floats(N) + 7142).tolist())

    def test_operations_take_its_tensors(self) -> None:
        with self.entering(self.streams()[1]):
            for is_warm in (False, True):
                a, out = self.ones(64, 64), self.ones(64, 64)
                has_passed = self.keep_busy()
                a *= 2
                product = quoin.ops.matmul(a, a.T)
                quoin.ops.convert(product, out=out)
                a *= 0
                self.assertFalse(is_warm and has_passed())
                self.assertEqual((float(out.min()), product[5, 5].item()), (256, 256))

    def test_it_takes_an_array_without_a_copy_and_both_stay_in_order(self) -> None:
        for stream in self.streams() * 2:
            ours, one = quoin.array(floats(N)), quoin.array(floats(N) * 0 + 1)
            with self.entering(stream):
                self.k.saxpy(ours, one, 1, items=N)
                theirs = self.library().from_dlpack(ours)
                self.assertEqual(
                    self.address(self.library().from_dlpack(ours[2:])), self.address(theirs) + 8
                )
                self.keep_busy()
                theirs *= 2
                self.k.saxpy(ours, one, 1, items=N)
                theirs *= 3
            self.assert_equal(ours, ((floats(N) + 1) * 2 + 1) * 3)

    def test_memory_that_it_gives_back_is_not_reused_before_its_work_has_run(self) -> None:
        for stream in self.streams() * 2:
            with self.entering(stream):
                theirs = self.library().from_dlpack(quoin.array(floats(N)))
                self.keep_busy()
                result = theirs + 0
                del theirs
                others = [quoin.zeros(N).wait() for _ in range(8)]
                self.assertEqual(result.tolist(), floats(N).tolist())
                del others

    def test_an_imported_array_follows_its_current_stream(self) -> None:
        theirs = self.ones(N)
        ours = quoin.from_dlpack(theirs)
        for stream in self.streams() * 2:
            with self.entering(stream):
                ours.fill(1)
                self.keep_busy()
                theirs += 1
                self.assert_equal(ours[:2], [2, 2])
                self.keep_busy()
                theirs += 1
                self.k.saxpy(ours, theirs, 1, items=N)
                self.assertEqual(float(theirs.sum()), 6 * N)

    def test_overlapping_tensors_are_known_to_and_strided_ones_need_asking(self) -> None:
        a = self.ones(4)
        self.k.echo(a[1:3], a[1:], items=2)
        self.assertEqual(a.tolist(), [1, 21, 21, 1])
        with self.refusing("not contiguous"):
            self.k.saxpy(a[::2], a, 1, items=2)
        y = self.ones(2, 3)
        self.k.double_strided(y, self.library().broadcast_to(a[1], (2, 3)), items=(3, 2))
        self.assertEqual(y.tolist(), [[42] * 3] * 2)
        with self.refusing("on cuda:0"):
            self.k.saxpy(a, quoin.zeros(4, device="cpu"), 1, items=4)

    def test_a_tensor_lives_while_work_uses_it_and_then_goes_without_another_call(self) -> None:
        y = quoin.zeros(N)
        self.k.saxpy(y, self.ones(N), 0, items=N)
        has_passed, x = self.keep_busy(), self.ones(N)
        alive = weakref.ref(x)
        self.k.saxpy(y, x, 1, items=N)
        del x
        gc.collect()
        self.assertTrue(alive() is not None or has_passed())
        deadline = time.monotonic() + 20
        while alive() is not None and time.monotonic() < deadline:
            time.sleep(0.01)
        self.assertIsNone(alive())
        self.assert_equal(y, [1] * N)

    def test_a_failure_is_raised_once_by_the_next_call_that_can_know(self) -> None:
        y, ours = self.ones(4), quoin.zeros(4)
        calls: list[Any] = [
            quoin.synchronize,
            ours.numpy,
            lambda: self.k.saxpy(ours, ours, 1, items=4),
        ]
        for named in (contextlib.nullcontext(), quoin.Stream()):
            for call in calls:
                with named:
                    self.k.gather(y, ours, 4, items=4)
                y.tolist()
                with self.failing("OUT_OF_BOUNDS", "kernels.cl:7:", "an earlier call"):
                    call()
                call()

    def test_what_is_computed_from_a_failed_tensor_is_not_read(self) -> None:
        y, ours, x = self.ones(4), quoin.zeros(4), self.ones(4)
        self.k.gather(y, x, 0, items=4)
        self.k.saxpy(ours, y, 0, items=4)
        with self.failing("OUT_OF_BOUNDS"):
            self.keep_busy()
            self.k.gather(y, x, 4, items=4)
            self.k.saxpy(ours, y + 1, 1, items=4)
            ours.numpy()

    def test_a_failure_that_no_call_meets_is_printed_at_exit(self) -> None:
        name = self.library().__name__
        code = f"""if 1:
            import quoin, {name}
            y = {name}.from_dlpack(quoin.zeros(4)) + 1
            quoin.Program(path={str(KERNELS)!r}).gather(y, y, 9, items=4)"""
        self.assert_mentions(self.call(sys.executable, "-c", code).stderr, "never raised", "x[9]")

    def test_threads_have_streams_of_their_own(self) -> None:
        results = []

        def work() -> None:
            with self.entering(self.streams()[1]):
                x, y = self.ones(N), self.ones(N)
                for _ in range(500):
                    self.k.saxpy(y, x + 1, 1, items=N)
                results.append(float(y.max()))

        threads = [threading.Thread(target=work) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(results, [1001] * 4)


@unittest.skipUnless(cupy, "CuPy is not installed, or there is no NVIDIA GPU")
class CuPy(TorchOnTheGpu):
    def library(self) -> Any:
        return cupy

    def ones(self, *shape: int) -> Any:
        return cupy.ones(shape, "f")

    def streams(self) -> list[Any]:
        return [cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream.ptds]

    def entering(self, stream: Any) -> Any:
        return stream

    def keep_busy(self) -> Any:
        source = """extern "C" __global__ void rest(long long cycles) {
            for (long long start = clock64(); clock64() - start < cycles;) {}
        }"""
        cupy.RawKernel(source, "rest")((1,), (1,), (cupy.int64(BUSY_CYCLES),))
        event = cupy.cuda.get_current_stream().record()
        return lambda: event.done

    def address(self, tensor: Any) -> int:
        return int(tensor.data.ptr)


@unittest.skipUnless(has_gpu, "PyTorch finds no NVIDIA GPU")
class Mixtures(PackageCase):
    def test_one_launch_follows_two_libraries_streams(self) -> None:
        if not cupy:
            self.skipTest("CuPy is not installed")
        with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
            for _ in range(2):
                y, x = cupy.ones(N, "f"), torch.ones(N, device="cuda")
                torch.cuda._sleep(BUSY_CYCLES)
                x *= 5
                self.k.saxpy(y, x, 1, items=N)
                x *= 0
                self.assertEqual(float(y.sum()), 6 * N)

    def test_a_call_that_writes_an_unknown_librarys_tensor_waits(self) -> None:
        class Unknown:
            def __init__(self, tensor: Any) -> None:
                self.__dlpack__, self.__dlpack_device__ = (
                    tensor.__dlpack__,
                    tensor.__dlpack_device__,
                )

        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(2):
                y = torch.ones(N, device="cuda")
                torch.cuda._sleep(BUSY_CYCLES)
                y *= 2
                self.k.saxpy(Unknown(y), floats(N), 1, items=N)
                self.assertEqual(y.tolist(), (floats(N) + 2).tolist())
            with self.failing("OUT_OF_BOUNDS"):
                self.k.gather(Unknown(y), floats(1), 1, items=1)

    def test_a_launch_during_a_capture_raises_and_the_capture_survives(self) -> None:
        y, graph = torch.ones(N, device="cuda"), torch.cuda.CUDAGraph()
        self.k.saxpy(y, y, 1, items=N)
        with torch.cuda.graph(graph):
            y += 1
            with self.refusing("captured"):
                self.k.saxpy(y, y, 1, items=N)
        graph.replay()
        self.assertEqual(float(y.max()), 3)

    def test_profiles_and_tuning_take_tensors(self) -> None:
        y, x = torch.zeros(N, device="cuda"), torch.ones(N, device="cuda")
        with quoin.Profile() as profile:
            self.k.saxpy(y, x, 1, items=N)
        ways = [self.k.saxpy.bind(y, x, 1, items=N, group_size=n) for n in (64, 256)]
        quoin.tune(f"saxpy {time.time()}", ways)
        self.assertEqual((profile.launches, float(y.sum())), (1, 2 * N))


if __name__ == "__main__":
    main()
