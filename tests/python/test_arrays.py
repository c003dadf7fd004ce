"""Arrays behave as NumPy's do, and share memory through DLPack."""

from __future__ import annotations

import array
import copy
import gc
import pickle
import random
import weakref
from typing import Any

import numpy as np
from common import PackageCase, floats

import quoin
from harness import main


def random_index(rng: random.Random, shape: tuple[int, ...]) -> tuple[Any, ...]:
    def end(size: int) -> int | None:
        return rng.choice([None, rng.randint(-size - 2, size + 2)])

    items: list[Any] = [
        rng.randrange(-size, size)
        if size and rng.random() < 0.3
        else slice(end(size), end(size), rng.choice([None, 1, 2, 3, 100]))
        for size in shape
    ]
    if items and rng.random() < 0.4:
        first = rng.randrange(len(items))
        items[first : first + rng.randint(0, 2)] = [...]
    if rng.random() < 0.3:
        items.insert(rng.randint(0, len(items)), None)
    return tuple(items)


class Arrays(PackageCase):
    def test_every_dtype_and_layout_makes_the_round_trip(self) -> None:
        for dtype in ("?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", ">f4"):
            host = floats(3, 4).astype(dtype)
            for data in (host, host.T, host[::-1, ::2], host[1, 2], host[:0]):
                with self.subTest(dtype=dtype, shape=data.shape):
                    made = quoin.array(data)
                    self.assertEqual(made.dtype, host.dtype.newbyteorder("="))
                    self.assert_equal(made, data)
        self.assert_equal(quoin.array([[1, 2]], "f"), [[1, 2]])
        self.assert_equal(quoin.array(array.array("h", [3, 4])), [3, 4])
        self.assert_equal(quoin.array(b"ab"), [97, 98])
        self.assert_equal(quoin.zeros((2, 3), int), np.zeros((2, 3)))
        made = quoin.empty(np.int64(6), np.float16).reshape(2, -1)
        self.assertEqual((made.shape, made.strides, made.nbytes), ((2, 3), (6, 2), 12))

    def test_random_indices_read_and_write_what_numpy_does(self) -> None:
        rng = random.Random(1)
        host = floats(4, 5, 6)
        whole = quoin.array(host)
        for turn in range(300):
            ours, theirs = whole, host
            for _ in range(2):
                key = random_index(rng, theirs.shape)
                ours, theirs = ours[key], theirs[key if ... in key else (*key, ...)]
                if rng.random() < 0.3:
                    ours, theirs = ours.T, theirs.T
            self.assert_equal(ours, theirs)
            value = rng.choice([turn, floats(*theirs.shape[-1:]), floats(*theirs.shape) + turn])
            ours[...] = theirs[...] = value
            self.assert_equal(whole, host)

    def test_views_copies_and_conversions(self) -> None:
        host = floats(2, 3, 4)
        a = quoin.array(host)
        self.assert_equal(a.transpose(1, -1, 0), host.transpose(1, 2, 0))
        self.assert_equal(a.view("u1"), host.view("u1"))
        self.assertEqual([row.tolist() for row in a[0]], host[0].tolist())
        self.assertEqual((float(a[1, 2, 3]), int(a[0, 0, 1:2]), bool(a[0, 0, 0])), (23, 1, False))
        self.assert_equal(np.asarray(a, "i4"), host)
        self.assertTrue(a[0, 0, 3] == 3 and a[0, 0, 3] != 4 and 23 in a and (a == host).all())
        for twin in (a.copy(), copy.deepcopy(a), pickle.loads(pickle.dumps(a))):
            twin[0] = a[1]
            self.assert_equal(twin, [host[1], host[1]])
        a[1:] = a[:1]
        self.assert_equal(a, [host[0], host[0]])
        brain = quoin.array([1.5, 257], "bfloat16")
        self.assertEqual((brain.dtype, brain.tobytes()), ("bfloat16", b"\xc0\x3f\x80\x43"))
        other = quoin.Device("cpu", memory_budget=1 << 24)
        self.assertIs(quoin.array(a[:, 1], device=other).device, other)
        self.assert_equal(quoin.array(a[:, 1], device=other), [host[0, 1], host[0, 1]])

    def test_mistakes_are_named_and_change_nothing(self) -> None:
        a = quoin.array(floats(2, 3))
        for key in (
            2,
            (0, -4),
            (0, 0, 0),
            slice(None, None, -1),
            [0],
            1.0,
            True,
            np.array(True),
            np.arange(1),
        ):
            with self.subTest(key=key), self.assertRaises(IndexError):
                a[key]
        mistakes: dict[str, Any] = {
            "negative": lambda: quoin.empty(-1),
            "has integers": lambda: quoin.empty((2.0,)),  # type: ignore[arg-type]
            "at most 8 axes": lambda: quoin.empty((1,) * 9),
            "overflow": lambda: quoin.empty((2**40, 2**40)),
            "not complex64": lambda: quoin.array(np.ones(2, "c8")),
            "not object": lambda: quoin.array([None]),
            "not a dtype": lambda: quoin.zeros(1, "floot"),
            "None is not a dtype": lambda: quoin.zeros(1, None),
            "byte order": lambda: a.view(">f4"),
            "cannot share": lambda: quoin.from_dlpack(a, device=quoin.Device("cpu", cache_dir="")),
            "cannot take the shape": lambda: a.reshape(4, -1),
            "contiguous": lambda: a.T.reshape(6),
            "each of 2 axes": lambda: a.transpose(0, 0),
            "broadcast": lambda: a.__setitem__(..., quoin.zeros(2)),
            "single number": a.item,
            "None is not a number": lambda: a.__setitem__(0, None),
        }
        for part, mistake in mistakes.items():
            with self.subTest(part), self.refusing(part):
                mistake()
        with self.failing("OUT_OF_MEMORY", "1125899906842624 bytes"):
            quoin.empty(2**48)
        with self.assertRaises(TypeError):
            quoin.Array()
        self.assert_equal(a, floats(2, 3))

    def test_masked_elements_are_not_taken_for_numbers(self) -> None:
        masked, a = np.ma.array(floats(2), mask=[False, True]), quoin.zeros(2)
        uses: list[Any] = [quoin.array, quoin.from_dlpack, quoin.ops.reduce, a.fill]
        uses += [lambda x: quoin.ops.reduce(x[::-1]), lambda x: self.k.saxpy(a, x, 1, items=2)]
        for use in uses:
            with self.subTest(use), self.refusing("masked elements"):
                use(masked)
        with self.refusing("takes a number"):
            self.k.saxpy(a, a, masked[1], items=2)
        self.k.saxpy(a, np.ma.array(floats(2), mask=False), 1, items=2)
        self.assert_equal(a, [0, 1])


class Sharing(PackageCase):
    def test_an_assigned_value_may_be_numpys_view_of_the_target(self) -> None:
        host = floats(3, 3)
        shared = quoin.from_dlpack(host)
        shared.T[...] = host
        self.assert_equal(host, floats(3, 3).T)
        shared[...] = quoin.array(host[0], device=quoin.Device(memory_budget=1 << 24))
        self.assert_equal(host, [[0, 3, 6]] * 3)

    def test_an_imported_array_is_written_in_place_and_kept_alive(self) -> None:
        host = floats(2, 4)
        shared, alive = quoin.from_dlpack(host), weakref.ref(host)
        self.k.saxpy(shared[1], quoin.array(floats(4)), 10, items=4)
        self.assert_equal(host[1], [4, 15, 26, 37])
        host[0] = 7
        row = shared[0]
        del host, shared
        gc.collect()
        self.assert_equal(row, [7] * 4)
        del row
        self.assertIsNone(alive())

    def test_a_read_only_import_stays_so(self) -> None:
        shared = quoin.from_dlpack(np.frombuffer(bytes(8), "f"))
        with self.refusing("read-only"):
            shared.fill(1)
        self.assertFalse(np.from_dlpack(shared).flags.writeable)

    def test_an_exported_array_is_shared_both_ways_and_stays_in_place(self) -> None:
        device = quoin.Device(memory_budget=1 << 26)
        if "unified_memory" not in device.info.features:
            self.assert_equal(np.from_dlpack(quoin.array(floats(3)), device="cpu"), floats(3))
            self.skipTest("the host cannot reach this device's memory")
        filler, a = quoin.zeros(1 << 14, device=device), quoin.array(floats(2, 4), device=device)
        theirs = np.from_dlpack(a[:, 1::2])
        del filler
        device.memory_cleanup()
        theirs[0] = -1
        self.k.saxpy(a[1], a[0], 1, items=4)
        self.assert_equal(theirs, [[-1, -1], [4, 6]])
        del a
        self.assertEqual(device.memory_report().live_bytes, 32)
        del theirs
        self.assertEqual(device.memory_report().live_bytes, 0)

    def test_a_capsule_that_nobody_takes_gives_the_array_back(self) -> None:
        for version in (None, (1, 0)):
            a = quoin.zeros(4)
            capsule, alive = a.__dlpack__(max_version=version), weakref.ref(a)
            del a, capsule
            quoin.synchronize()
            self.assertIsNone(alive())

    def test_a_failed_array_is_not_exported(self) -> None:
        y = quoin.zeros(4)
        self.k.gather(y, quoin.zeros(4), 4, items=4)
        with self.failing("OUT_OF_BOUNDS"):
            y.__dlpack__()

    def test_an_array_overlaps_the_numpy_view_of_itself(self) -> None:
        a = quoin.array([1, 2], "f", device="cpu")
        self.k.echo(a, np.from_dlpack(a), items=2)
        self.assert_equal(a, [21, 32])


if __name__ == "__main__":
    main()
