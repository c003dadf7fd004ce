"""Every OpenCL filter of ffmpeg gives PoCL's pictures, within rounding."""

import re
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .running import QUOIN, Case, Driver, Finished, Outcome, Result, execute, pocl

PACKAGES = ("ffmpeg",)
KERNELS = Path(__file__).resolve().with_name("ffmpeg.cl")

SIZE = "s=160x120:r=10:d=0.3"
PICTURE = f"testsrc2={SIZE},noise=alls=20:all_seed=1"
BARS = f"smptebars={SIZE}"
# deshake compares brightnesses, so in a flat area the last bit would decide. Noise leaves no ties.
STILL = "testsrc2=s=352x288:r=1:d=1,noise=alls=40:all_seed=1,loop=7:1,setpts=N/TB"
SHAKING = f"{STILL},crop=320:240:16+6*sin(2*n):24+6*cos(3*n)"
HDR = "setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc"


@dataclass
class Graph:
    filter: str  # with its options
    inputs: tuple[str, ...] = (f"{PICTURE},format=yuv420p",)
    format: str = "yuv420p"  # of the output, which has a byte for each value


def rgba(text: str, *more_inputs: str) -> Graph:
    return Graph(text, (f"{PICTURE},format=rgba", *more_inputs), "rgba")


def coordinates(expression: str) -> str:
    return f"nullsrc={SIZE},format=gray16,geq=lum='{expression}'"


GRAPHS = (
    rgba("avgblur_opencl=sizeX=3:sizeY=2"),
    Graph("boxblur_opencl=luma_radius=3:luma_power=2"),
    rgba("colorkey_opencl=color=red:similarity=0.3:blend=0.2"),
    Graph("convolution_opencl=0m='1 2 1 0 4 0 -1 -2 -1':0rdiv=0.25:0bias=8"),
    Graph("deshake_opencl", (f"{SHAKING},format=yuv420p",)),
    Graph("dilation_opencl=threshold0=40"),
    Graph("erosion_opencl=coordinates=90"),
    Graph("nlmeans_opencl=s=8:p=5:r=7"),
    Graph("openclsrc=source={kernels}:kernel=rings:size=160x120:format=rgba", (), "rgba"),
    Graph(
        "overlay_opencl=x=16:y=8",
        (f"{PICTURE},format=yuv420p", f"{BARS},scale=64:48,format=yuva420p,lutyuv=a=100"),
    ),
    Graph("pad_opencl=w=200:h=160:x=10:y=20:color=orange"),
    Graph("prewitt_opencl"),
    rgba("program_opencl=source={kernels}:kernel=turn"),
    # Its sampler has no addressing mode, so what it gives in row 0 and column 0 is undefined.
    rgba("remap_opencl", coordinates("1+X+Y/4"), coordinates("9+Y+8*sin(X/9)")),
    Graph("roberts_opencl"),
    Graph("sobel_opencl=scale=0.5:delta=4"),
    Graph(
        "tonemap_opencl=hable:t=bt709:m=bt709:p=bt709:format=nv12",
        (f"{PICTURE},format=p010,{HDR}",),
        "nv12",
    ),
    Graph("transpose_opencl=clock"),
    Graph("unsharp_opencl=lx=7:ly=5:la=1.5:ca=0.5"),
    Graph("unsharp_opencl=lx=19:ly=19:la=1.5"),  # a larger mask has another kernel
    rgba("xfade_opencl=fade:duration=0.3", f"{BARS},format=rgba"),
    rgba("xfade_opencl=slideleft:duration=0.3", f"{BARS},format=rgba"),
)


def render(graph: Graph, driver: Driver) -> tuple[Finished, bytes]:
    uploads = "".join(f"{source},hwupload[in{i}];" for i, source in enumerate(graph.inputs))
    inputs = "".join(f"[in{i}]" for i in range(len(graph.inputs)))
    step = graph.filter.format(kernels=KERNELS)
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "frames")
        command = ["ffmpeg", "-v", "error", "-xerror"]
        command += ["-init_hw_device", "opencl=o:0.0", "-filter_hw_device", "o"]
        command += ["-filter_complex", f"{uploads}{inputs}{step},hwdownload,format={graph.format}"]
        done = execute([*command, "-frames:v", 8, "-f", "rawvideo", output], driver)
        return done, output.read_bytes() if output.exists() else b""


def run(graph: Graph) -> list[Outcome]:
    judge, expected = render(graph, pocl())
    done, found = render(graph, QUOIN)
    if judge.status or not expected:
        result = Result.SKIPPED if found and not done.status else Result.SHARED
        return [Outcome(graph.filter, result, f"PoCL fails: {judge.output}")]
    if done.status:
        return [done.outcome(graph.filter)]
    errors = [abs(a - b) for a, b in zip(found, expected)]
    if len(found) == len(expected) and max(errors) <= 1:
        return [Outcome(graph.filter, Result.PASSED)]
    wrong = sum(error > 1 for error in errors)
    text = (
        f"{len(found)} bytes for {len(expected)}; {wrong} differ, by up to {max(errors, default=0)}"
    )
    return [Outcome(graph.filter, Result.FAILED, text)]


def check_coverage() -> list[Outcome]:
    listed = re.findall(r"^ \S+ (\w*opencl\w*) ", execute(["ffmpeg", "-filters"]).output, re.M)
    missing = set(listed) - {graph.filter.partition("=")[0] for graph in GRAPHS}
    return [Outcome(name, Result.FAILED, "this filter has no case") for name in sorted(missing)]


def cases(sample: bool) -> list[Case]:
    filters = [Case(graph.filter, partial(run, graph)) for graph in GRAPHS]
    return [Case("the list of filters", check_coverage), *filters]
