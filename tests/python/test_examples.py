"""The examples and the manual's snippets give their results."""

from __future__ import annotations

import importlib.util
import re
import shutil
import sys

from harness import SOURCE, Case, main

EXAMPLES = SOURCE / "examples/python"

# These allow a container's root user and more ranks than cores, and use only shared memory.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_btl": "^tcp",
}


class Examples(Case):
    def need(self, package: str) -> None:
        if not importlib.util.find_spec(package):
            self.skipTest(f"{package} is not installed")

    def test_numpy(self) -> None:
        done = self.call(sys.executable, EXAMPLES / "saxpy.py")
        self.assertEqual(done.stdout, "[12. 24. 36. 48.]\n")

    def test_pytorch(self) -> None:
        self.need("torch")
        done = self.call(sys.executable, EXAMPLES / "torch_operator.py")
        self.assertIn("gradcheck passed", done.stdout)

    def test_mpi(self) -> None:
        self.need("mpi4py")
        if not shutil.which("mpiexec"):
            self.skipTest("MPI is not installed")
        command = ("mpiexec", "-n", "3", sys.executable, "-m", "mpi4py")
        done = self.call(*command, EXAMPLES / "mpi_stencil.py", status=0, **OPEN_MPI)
        self.assertRegex(done.stdout, r"^3 ranks on \w+ agree with NumPy")

    def test_the_manuals_snippets_run_in_order(self) -> None:
        page = (SOURCE / "docs/python.md").read_text(encoding="utf-8")
        snippets = re.findall(r"(?ms)^```python\n(.*?)^```", page)
        code = "\n".join(snippet for snippet in snippets if "torch" not in snippet)
        self.call(sys.executable, self.write("manual.py", code))
        readme = (SOURCE / "README.md").read_text(encoding="utf-8")
        self.assertIn(f"```python\n{(EXAMPLES / 'saxpy.py').read_text()}```", readme)


if __name__ == "__main__":
    main()
