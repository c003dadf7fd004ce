"""The checks on the code's structure must notice each breach that is made here, in a copy."""

from __future__ import annotations

import shutil
import sys
import unittest

from harness import SOURCE, Case, main


class Copy(Case):
    def setUp(self) -> None:
        super().setUp()
        for folder in "src", "include", "cli":
            shutil.copytree(SOURCE / folder, self.folder / folder)

    def append(self, name: str, code: str) -> None:
        self.write(name, (SOURCE / name).read_text() + code + "\n")


class Lint(Copy):
    def expect(self, name: str, code: str, breach: str) -> None:
        self.append(name, code)
        done = self.call(sys.executable, SOURCE / "scripts/check-structure.py", ".", status=1)
        self.assertIn(breach, done.stderr)

    def test_the_tree_has_no_breach(self) -> None:
        self.call(sys.executable, SOURCE / "scripts/check-structure.py", ".")

    def test_a_module_includes_its_neighbour(self) -> None:
        self.expect("src/memory/heap.c", '#include "backend/backend.h"', "memory may not include")

    def test_a_client_includes_the_inside(self) -> None:
        self.expect("cli/main.c", '#include "../src/base/text.h"', "a client of the public API")

    def test_a_layer_includes_a_higher_one(self) -> None:
        code = '#include "runtime/stream/stream.h"'
        self.expect("src/runtime/sched/queue.c", code, "stream.h, which is in a higher layer")

    def test_a_layer_calls_a_higher_one_through_the_public_header(self) -> None:
        code = "static void f(void) {\n    quoin_stream_flush(NULL);\n}"
        self.expect("src/runtime/resource/pin.c", code, "uses quoin_stream_flush")

    def test_the_schedulers_state_is_private(self) -> None:
        for header in "state.h", "batch.h":
            code = f'#include "runtime/sched/{header}"'
            self.expect("src/runtime/transfer/fill.c", code, "private to its folder")

    def test_a_header_passes_the_schedulers_state_on(self) -> None:
        code = "#include <runtime/sched/order.h>"
        self.expect("src/runtime/sched/enqueue.h", code, "enqueue.h, which is private")

    def test_two_files_call_each_other_through_an_inline_function(self) -> None:
        code = "static void f(void) {\n    quoin_queue_wait(NULL, 0);\n}"
        self.expect("src/runtime/sched/queue.c", code, "a cycle of calls")

    def test_two_files_call_each_other(self) -> None:
        code = "static void f(void) {\n    quoin_enqueue_wait(NULL, NULL);\n}"
        self.expect("src/runtime/sched/order.c", code, "a cycle of calls")

    def test_a_header_declares_another_files_function(self) -> None:
        code = "void quoin_queue_submit(quoin_queue *queue);"
        self.expect("src/runtime/sched/retire.h", code, "which retire.c does not define")

    def test_a_file_defines_what_its_header_does_not_declare(self) -> None:
        code = "void quoin_queue_poke(void) {\n}"
        self.expect("src/runtime/sched/queue.c", code, "which queue.h does not declare")

    def test_a_name_hides_a_wait(self) -> None:
        code = "QUOIN_WAITS static void poke(void) {\n}"
        self.expect("src/runtime/sched/queue.c", code, "its name must end in _wait")

    def test_a_locked_function_waits_through_a_pointer(self) -> None:
        code = "QUOIN_LOCKED static void poke(quoin_fence *f) {\n    f->on_reached_wait(f);\n}"
        self.expect("src/runtime/sched/fence.c", code, "calls a function that may drop the lock")


@unittest.skipUnless(shutil.which("clang"), "clang, which checks the annotations, is not installed")
class Annotations(Copy):
    def expect(self, function: str, warning: str | None) -> None:
        name = "src/runtime/sched/retire.c"
        self.append(name, function)
        flags = "-std=c11 -D_GNU_SOURCE -Isrc -Iinclude -fsyntax-only -Wthread-safety -Werror"
        done = self.call("clang", *flags.split(), name, status=1 if warning else 0)
        self.assertIn(warning or "", done.stderr)

    def test_a_wait_may_wait(self) -> None:
        self.expect("QUOIN_WAITS void f_wait(quoin_queue *q) { quoin_queue_wait(q, 0); }", None)

    def test_a_field_needs_the_lock(self) -> None:
        self.expect("void f(quoin_queue *q) { q->batches.retired++; }", "quoin_the_device_lock")

    def test_a_call_needs_the_lock(self) -> None:
        self.expect("void f(quoin_queue *q) { quoin_queue_submit(q); }", "quoin_the_device_lock")

    def test_a_locked_function_may_not_wait(self) -> None:
        for call in "quoin_queue_wait(q, 0);", "quoin_device_unlock(q->device);":
            self.expect(f"QUOIN_LOCKED void f(quoin_queue *q) {{ {call} }}", "right_to_unlock")

    def test_the_log_callback_is_not_called_under_the_lock(self) -> None:
        function = 'QUOIN_LOCKED void f(quoin_device *d) { quoin_log(d, QUOIN_LOG_INFO, "x"); }'
        self.expect(function, "cannot call function 'quoin_log' while")


if __name__ == "__main__":
    main()
