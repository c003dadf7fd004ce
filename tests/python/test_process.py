"""The package in a real process: signals, threads, forks, the collector and exit."""

from __future__ import annotations

import concurrent.futures
import contextlib
import gc
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
import weakref
from typing import Any

import numpy as np
from common import KERNELS, PackageCase, floats

import quoin
from harness import main

PRELUDE = f"""
import sys, numpy as np, quoin
k = quoin.Program(path={str(KERNELS)!r})
"""

# A shell starts a background job with SIGINT ignored, which Python and its children would keep.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Signals(PackageCase):
    def after_a_moment(self, number: int) -> None:
        timer = threading.Timer(0.05, os.kill, (os.getpid(), number))
        self.addCleanup(timer.join)
        timer.start()

    def test_ctrl_c_ends_every_wait_and_cancels_the_kernel(self) -> None:
        x, other, side = quoin.zeros(2), quoin.zeros(2), quoin.Stream()
        self.k.saxpy(other, floats(2), 1, items=2)

        def flood() -> None:
            while True:
                self.k.saxpy(other, x, 1, items=2)

        def profile() -> None:
            with quoin.Profile():
                self.k.saxpy(other, x, 1, items=2)

        waits: list[Any] = [x.numpy, x.__dlpack__, quoin.synchronize, side.synchronize, flood]
        waits += [profile, lambda: self.k.saxpy(floats(2), x, 1, items=2)]
        for wait in waits:
            with self.subTest(wait):
                x[...] = other[...] = 0
                self.k.spin(x, items=1, stream=side)
                with self.assertRaises(KeyboardInterrupt):
                    self.after_a_moment(signal.SIGINT)
                    wait()
                with self.failing("CANCELLED"):
                    side.synchronize()
                with self.failing("CANCELLED"):
                    x.numpy()
        x[...] = 1
        self.assert_equal(x, [1, 1])

    def test_after_ctrl_c_nothing_writes_a_host_array(self) -> None:
        host = np.ones(2, "f")
        self.k.spin(host, items=1)
        host[:] = 0
        with self.assertRaises(KeyboardInterrupt):
            self.after_a_moment(signal.SIGINT)
            self.k.spin(host, items=1)
        host[1] = 0
        time.sleep(0.02)
        self.assertEqual(host[1], 0)

    def test_a_handler_that_does_not_raise_may_use_quoin_and_cancels_nothing(self) -> None:
        host, results = np.ones(2, "f"), []
        with quoin.Stream("cpu"):
            self.k.spin(host, items=1)
            host[:] = 0

            def release(*_: object) -> None:
                with quoin.Stream("cpu"):
                    results.append(quoin.array([5]).item())
                host[0] = 1

            self.addCleanup(signal.signal, signal.SIGUSR1, signal.signal(signal.SIGUSR1, release))
            self.after_a_moment(signal.SIGUSR1)
            self.k.spin(host, items=1)
        self.assertEqual(results, [5])

    def test_a_handler_that_writes_the_awaited_array_gets_an_error_and_does_not_hang(self) -> None:
        x = quoin.zeros(2)
        self.k.spin(x, items=1)
        previous = signal.signal(signal.SIGUSR1, lambda *_: x.fill(1))
        self.addCleanup(signal.signal, signal.SIGUSR1, previous)
        with self.failing("TIMED_OUT", "a call that interrupts a wait"):
            self.after_a_moment(signal.SIGUSR1)
            x.wait()

    def test_an_exception_from_a_handler_is_not_lost_while_output_is_delivered(self) -> None:
        class Output:
            def write(self, text: str) -> None:
                signal.raise_signal(signal.SIGUSR1)

        previous = signal.signal(signal.SIGUSR1, lambda *_: sys.exit(5))
        self.addCleanup(signal.signal, signal.SIGUSR1, previous)
        output: Any = Output()
        with self.assertRaises(SystemExit), contextlib.redirect_stdout(output):
            self.k.say(1, items=1)
            quoin.synchronize()
            time.sleep(0.001)


class Threads(PackageCase):
    def test_threads_share_kernels_and_arrays(self) -> None:
        total = quoin.zeros(64)

        def work(n: int) -> None:
            for _ in range(50):
                host = np.zeros(64, "f")
                self.k.saxpy(host, quoin.array(np.full(64, n, "f")), 1, items=64)
                self.k.saxpy(total, host, 1, items=64)
                with self.failing("OUT_OF_BOUNDS", f"x[{64 + n}]"):
                    self.k.gather(host, floats(64), 64 + n, items=4)

        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(8)))
        self.assert_equal(total, [50 * 28] * 64)

    def test_a_wait_releases_the_gil(self) -> None:
        x = quoin.zeros(2)
        self.k.spin(x, items=1)
        threading.Timer(0.05, x.device.cancel).start()
        with self.failing("CANCELLED"):
            x.numpy()

    def test_a_callback_may_collect_garbage_call_quoin_and_raise(self) -> None:
        seen: list[str] = []

        def callback(*words: str) -> None:
            gc.collect()
            seen.append(words[-1])
            if words[-1] == "number 1\n":
                self.assert_equal(quoin.array([1], device=device), [1])
                raise RuntimeError("from the callback")

        printed: list[BaseException] = []
        self.addCleanup(setattr, sys, "excepthook", sys.excepthook)
        sys.excepthook = lambda kind, error, traceback: printed.append(error)
        device = quoin.Device(log=callback, log_level="error", print=callback)
        with quoin.Stream(device):
            for n in range(3):
                cycle: list[Any] = [
                    quoin.zeros(4),
                    quoin.Stream(),
                    quoin.Device("cpu", cache_dir=""),
                ]
                cycle.append(cycle)
                self.k.say(n, items=1)
            with self.failing("OUT_OF_BOUNDS"):
                self.k.gather(floats(1), floats(1), 1, items=1)
        self.assertEqual([it for it in seen if "number" in it], [f"number {n}\n" for n in range(3)])
        self.assertEqual(sum("out of bounds" in it for it in seen), 1)
        self.assertEqual([str(it) for it in printed], ["from the callback"])

    def test_the_log_gets_what_a_device_says_as_it_opens(self) -> None:
        lines: list[str] = []
        quoin.Device("cpu", log=lambda _, line: lines.append(line), log_level="info").synchronize()
        self.assert_mentions("\n".join(lines), "opened cpu:0")

    def test_a_device_in_a_cycle_is_collected_even_with_an_endless_kernel(self) -> None:
        held: list[Any] = []
        device = quoin.Device("cpu", print=held.append)
        held += [quoin.zeros(2, device=device), quoin.Program(path=KERNELS, device=device).spin]
        held[1](held[0], items=1)
        alive = weakref.ref(device)
        del device, held
        gc.collect()
        self.assertIsNone(alive())


class Processes(PackageCase):
    def run_script(self, code: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        script = self.write("script.py", PRELUDE + textwrap.dedent(code))
        return self.call(sys.executable, "-W", "ignore", script, status=status)

    def test_importing_opens_no_device_and_loads_little(self) -> None:
        code = (
            "import os, sys; before = set(sys.modules); import quoin\n"
            "print(*sorted(set(sys.modules) - before), sep='\\n')\n"
            "sys.platform == 'linux' and print(len(os.listdir('/proc/self/task')), 'thread')"
        )
        done = self.call(sys.executable, "-S", "-c", code, QUOIN_DEVICE="none", QUOIN_LOG="debug")
        others = {line for line in done.stdout.splitlines() if not line.startswith("quoin")}
        self.assertLessEqual(
            others,
            {
                "__future__",
                "_contextvars",
                "contextvars",
                "_operator",
                "math",
                "operator",
                "types",
                "1 thread",
            },
        )
        self.assertEqual(done.stderr, "")

    def test_exit_delivers_output_and_ends_with_work_and_threads_still_going(self) -> None:
        done = self.run_script("""
            import atexit, threading
            def forever():
                while True:
                    k.saxpy(np.ones(9, "f"), quoin.zeros(9), 1, items=9)
            k.saxpy(np.ones(9, "f"), quoin.zeros(9), 1, items=9)
            lent = quoin.zeros(4).__dlpack__()
            k.say(6, items=1)
            k.spin(quoin.array([1, 1], "f"), items=1)
            threading.Thread(target=forever, daemon=True).start()
            x = quoin.zeros(2)
            k.spin(x, items=1, stream=quoin.Stream())
            k.say(7, items=1)
            sys.exit(3)
        """, status=3)  # fmt: skip
        self.assertEqual(done.stdout, "number 6\nnumber 7\n")

    def test_ctrl_c_ends_a_script(self) -> None:
        done = self.run_script("""
            import os, signal, threading
            x = quoin.zeros(2)
            k.spin(x, items=1)
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
            x.numpy()
        """, status=-signal.SIGINT)  # fmt: skip
        self.assertTrue(done.stderr.endswith("KeyboardInterrupt\n"), done.stderr)

    def test_workers_run_kernels_and_pass_arrays_and_errors_back(self) -> None:
        done = self.run_script(f"""
            import multiprocessing
            on_cpu = quoin.Program(path={str(KERNELS)!r}, device="cpu").saxpy
            inherited = quoin.zeros(2, device="cpu")

            def work(kernel, index):
                y, host = quoin.zeros(2), np.ones(2, "f")
                kernel(y, np.arange(3, dtype="f"), index, items=2)
                on_cpu(host, host, 1, items=2)
                return y.wait(), host.tolist()

            def read():
                return inherited.tolist()

            def outcome(pool, *call):
                try:
                    return pool.apply(*call)
                except quoin.Error as error:
                    return error.code

            if __name__ == "__main__":
                for method in ["fork"] * (quoin.Device().name == "cpu:0") + ["spawn"]:
                    with multiprocessing.get_context(method).Pool(1) as pool:
                        y, host = outcome(pool, work, (k.gather, 2))
                        failure = outcome(pool, work, (k.gather, 3))
                        print(y.tolist(), host, failure, outcome(pool, read))
        """)  # fmt: skip
        right = "[2.0, 2.0] [2.0, 2.0] OUT_OF_BOUNDS"
        forked = f"{right} DEVICE_LOST\n" if quoin.Device().name == "cpu:0" else ""
        self.assertEqual(done.stdout, f"{forked}{right} [0.0, 0.0]\n")


if __name__ == "__main__":
    main()
