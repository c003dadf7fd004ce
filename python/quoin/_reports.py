"""What a device says about itself."""

from __future__ import annotations

from types import SimpleNamespace


class DeviceEntry(SimpleNamespace):
    """A device that can be opened by its name, or one that is absent for a reason."""

    name: str
    present: bool
    reason: str


class DeviceInfo(SimpleNamespace):
    """A device's description and limits.

    `features` holds some of "double", "atomic64", "sub_groups", "tiles", "fma", "denormals",
    "unified_memory" and "ecc".
    """

    name: str
    backend: str
    description: str
    vendor: str
    toolchain: str
    features: frozenset[str]
    compute_units: int
    sub_group_size: int
    max_group_items: int
    max_group_size: tuple[int, int, int]
    max_groups: tuple[int, int, int]
    max_local_bytes: int
    max_private_bytes: int
    memory_bytes: int
    memory_budget: int
    max_buffer_bytes: int


class Stats(SimpleNamespace):
    """Counts since the device was opened."""

    launches: int
    batches: int
    compilations: int
    cache_hits: int


class MemoryReport(SimpleNamespace):
    """A device's use of memory, without other libraries' tensors.

    `largest` has the label and the size of each of the 16 largest arrays.
    """

    live_bytes: int
    reserved_bytes: int
    peak_reserved_bytes: int
    relocated_bytes: int
    scratch_bytes: int
    staging_bytes: int
    threads: int
    largest: list[tuple[str, int]]
