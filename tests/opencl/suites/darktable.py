"""darktable: its kernels compile for every target, and it develops a raw picture with them."""

import math
import os
import re
import struct
import tempfile
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .running import BUILD, QUOIN, Case, Finished, Outcome, Result, execute

PACKAGES = ("darktable",)
KERNELS = Path("/usr/share/darktable/kernels")
TARGETS = ("metal", "cuda", "cpu")
WITH_METAL_SIM = Path(__file__).resolve().parents[3] / "scripts/with-metal-sim"
WIDTH, HEIGHT = 192, 128


@dataclass
class Module:
    name: str
    title: str  # as the log has it
    version: int
    layout: str  # of its parameters, for struct.pack
    parameters: tuple[float, ...]


# Each picture also goes through the modules that any raw picture does, from demosaic to filmic.
PICTURES = {
    "tones": (
        Module("exposure", "exposure", 6, "i4fi", (0, 0, 0.7, 50, -4, 0)),
        Module("graduatednd", "graduated density", 1, "6f", (1, 20, 15, 50, 0, 0)),
        Module("colorcontrast", "color contrast", 2, "4fi", (1.2, 0, 1.1, 0, 1)),
        Module("velvia", "velvia", 2, "2f", (40, 1)),
        Module("vibrance", "vibrance", 2, "f", (40,)),
        Module("splittoning", "split-toning", 1, "6f", (0, 0.5, 0.2, 0.5, 0.5, 33)),
    ),
    "details": (
        Module("nlmeans", "astrophoto denoise", 2, "4f", (2, 50, 0.5, 1)),
        Module("sharpen", "sharpen", 1, "3f", (2, 0.8, 0.5)),
        Module("bilat", "local contrast", 3, "i4f", (1, 0.5, 0.5, 0.25, 0.5)),
        Module(
            "shadhi",
            "shadows and highlights",
            5,
            "I8fIfi",
            (0, 20, 50, 0, -50, 0, 50, 100, 50, 127, 1e-6, 1),
        ),
    ),
    "blurs": (
        Module(
            "diffuse",
            "diffuse or sharpen",
            2,
            "ifi11fi",
            (1, 0, 4, 1, 0, 1, 1, 1, 1, 0, -0.25, 0.1, -0.25, 0.1, 0),
        ),
        Module("lowpass", "lowpass", 4, "I4f2i", (0, 1.5, 1, 0, 1, 0, 1)),
    ),
}

# ---- Compiling ----


def emit(file: Path, target: str) -> list[Outcome]:
    command = [BUILD / "bin/quoin", "emit", "--target", target, "--bounds", "contain"]
    done = execute([*command, "-I", KERNELS, "-o", os.devnull, file])
    return [done.outcome(f"{file.name} for {target}")]


# ---- Developing ----


def sensor_value(x: int, y: int) -> int:
    """Colored waves, a bright disk and some noise, behind a Bayer filter."""
    color = x % 2 + y % 2
    light = 0.2 + 0.15 * math.sin(x / (9 + 4 * color) + color) * math.cos(y / (17 - 3 * color))
    light += 0.4 * (math.hypot(x - 120, y - 56) < 24)
    return int(60000 * light) + (x * 7919 + y * 104729) ** 2 % 1009


def raw_picture() -> bytes:
    """A DNG file: TIFF's header, the pixels, the one directory, and its longer values."""
    pixels = array("H", (sensor_value(x, y) for y in range(HEIGHT) for x in range(WIDTH))).tobytes()
    byte, text, short, long, ratio, signed_ratio = 1, 2, 3, 4, 5, 10
    codes = {byte: "B", text: "B", short: "H", long: "I", ratio: "I", signed_ratio: "i"}
    xyz_to_rgb = (3240, -1537, -499, -969, 1876, 42, 56, -204, 1057)
    tags: list[tuple[int, int, list[int]]] = [
        (254, long, [0]),  # the main picture
        (256, long, [WIDTH]),
        (257, long, [HEIGHT]),
        (258, short, [16]),  # bits in a sample
        (259, short, [1]),  # not compressed
        (262, short, [32803]),  # behind a color filter
        (271, text, [*b"Quoin\0"]),  # the camera's maker
        (272, text, [*b"Test\0"]),  # and its model
        (273, long, [8]),  # where the pixels are
        (277, short, [1]),  # samples in a pixel
        (278, long, [HEIGHT]),  # rows in a strip
        (279, long, [len(pixels)]),
        (33421, short, [2, 2]),  # the filter's size
        (33422, byte, [0, 1, 1, 2]),  # and its colors
        (50706, byte, [1, 4, 0, 0]),  # DNG's version
        (50717, long, [65535]),  # white
        (50721, signed_ratio, [part for value in xyz_to_rgb for part in (value, 1000)]),
        (50728, ratio, [9, 10, 1, 1, 8, 10]),  # the white balance
        (50778, short, [21]),  # the matrix is for D65
    ]
    start = 8 + len(pixels)
    directory, values = struct.pack("<H", len(tags)), b""
    for tag, kind, numbers in tags:
        data = struct.pack(f"<{len(numbers)}{codes[kind]}", *numbers)
        if len(data) > 4:
            place = start + 6 + 12 * len(tags) + len(values)
            data, values = struct.pack("<I", place), values + data + bytes(len(data) % 2)
        count = len(numbers) // (2 if kind in (ratio, signed_ratio) else 1)
        directory += struct.pack("<HHI4s", tag, kind, count, data)
    return struct.pack("<2sHI", b"II", 42, start) + pixels + directory + bytes(4) + values


def sidecar(modules: Sequence[Module]) -> str:
    steps = "".join(
        f'<rdf:li darktable:num="{number}" darktable:operation="{it.name}" darktable:enabled="1" '
        f'darktable:modversion="{it.version}" '
        f'darktable:params="{struct.pack(it.layout, *it.parameters).hex()}" '
        'darktable:multi_name="" darktable:multi_priority="0"/>'
        for number, it in enumerate(modules)
    )
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description rdf:about="" xmlns:darktable="http://darktable.sf.net/" '
        'darktable:xmp_version="4" darktable:iop_order_version="2" '
        f'darktable:auto_presets_applied="0" darktable:history_end="{len(modules)}">'
        f"<darktable:history><rdf:Seq>{steps}</rdf:Seq></darktable:history>"
        "</rdf:Description></rdf:RDF></x:xmpmeta>"
    )


def develop(modules: Sequence[Module], with_opencl: bool) -> tuple[Finished, "array[float]"]:
    """darktable passes over CPU devices, so unless QUOIN_DEVICE names a GPU, Metal is simulated."""
    needs_simulator = with_opencl and os.environ.get("QUOIN_DEVICE", "cpu").startswith("cpu")
    with tempfile.TemporaryDirectory() as folder:
        raw, steps, output = (Path(folder, name) for name in ("in.dng", "in.xmp", "out.pfm"))
        raw.write_bytes(raw_picture())
        steps.write_text(sidecar(modules))
        command: list[object] = [WITH_METAL_SIM] if needs_simulator else []
        command += ["darktable-cli", raw, steps, output, "--core", "-d", "opencl", "-d", "perf"]
        command += ["--conf", "opencl=TRUE"] if with_opencl else ["--disable-opencl"]
        simulator = str(BUILD) if (BUILD / "tests/metal/sim").exists() else ""
        done = execute(command, {**QUOIN, "LC_ALL": "C", "QUOIN_METAL_SIM_BUILD": simulator})
        data = output.read_bytes() if output.exists() else b""
    return done, array("f", data[-12 * WIDTH * HEIGHT :])


def compare(name: str, modules: Sequence[Module]) -> list[Outcome]:
    done, found = develop(modules, with_opencl=True)
    judge, expected = develop(modules, with_opencl=False)
    for run, values in (judge, expected), (done, found):
        if run.status or len(values) != 3 * WIDTH * HEIGHT:
            return [run.outcome(name, is_right=False)]
    places = re.findall(r"processed `(.+?) *' on (GPU|CPU)", done.output)
    on_cpu = {module for module, place in places if place == "CPU"}
    missing = {"demosaic", *(it.title for it in modules)} - {
        module for module, place in places if place == "GPU"
    }
    if on_cpu or missing:
        text = f"error: OpenCL did not run {', '.join(sorted(on_cpu | missing))}\n{done.output}"
        return [Outcome(name, Result.FAILED, text)]
    errors = [abs(a - b) for a, b in zip(found, expected)]
    mean = sum(errors) / len(errors)
    text = f"{len(places)} modules; the mean error is {mean:.2g}, and the worst {max(errors):.2g}"
    print(f"{name}: {text}", flush=True)
    # darktable's two paths are different code, and differ as much on any other driver.
    is_close = mean < 0.001 and max(errors) < 0.04
    return [Outcome(name, Result.PASSED if is_close else Result.FAILED, text)]


def cases(sample: bool) -> list[Case]:
    compiling = [
        Case(f"{file.name} for {target}", partial(emit, file, target))
        for file in sorted(KERNELS.glob("*.cl"))
        for target in TARGETS
    ]
    pictures = {f"developing {name}": modules for name, modules in PICTURES.items()}
    return compiling + [Case(name, partial(compare, name, it)) for name, it in pictures.items()]
