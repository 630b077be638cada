"""What naming costs when nearly all of a binary's 500 MB of debug information is never sampled."""
import ctypes
import mmap
import os
import shutil
import subprocess
from pathlib import Path

from measure import PROFILE, debug_info_bytes, measure, output_of
from rounds import Plan, Round
from table import Figure
from workloads import Workload

MEGABYTE = 1e6
DEBUG_BYTES = 500e6
PROGRAM = "./large"
# The compiler, and what the linker is told.
BUILDS: dict[str, tuple[str, list[str]]] = {
    "large-gcc": ("gcc", []),
    "large-clang": ("clang", []),
    "large-gcc-no-aranges": ("gcc", []),
    "large-zlib": ("gcc", ["-Wl,--compress-debug-sections=zlib"]),
}

SIZE = Figure("debug information", " MB", 0)
# Without .debug_aranges, a page of each 100 kB unit is needed to tell where its code is.
READ = Figure("share of the file read from a cold disk", "%", at_most=10)
PACKED_READ = Figure("share of the compressed file read from a cold disk", "%")
CPU = Figure("naming helper CPU", " s", 2)
MEMORY = Figure("naming helper peak memory", " MB", 0)
LINELESS = Figure("runs without the hot line", digits=0, at_most=0, summed=True)

# About 100 kB of DWARF. All of it is static, so one object file can be linked in many times.
MEMBERS = "".join(f"int {letter};" for letter in "abcdefghijklmnopqrstuvwxyz")
FIELDS = "".join(f"struct {{{MEMBERS}}} *f{number};" for number in range(330))
FILLER = f"""static volatile struct {{{FIELDS}}} data;
__attribute__((used)) static int filler(void) {{ return data.f0->a; }}
"""
HOT = """#include <time.h>
int main(void) {
    while (clock() < CLOCKS_PER_SEC / 2) for (volatile int i = 0; i < 99999;) i++;
}
"""


def build(name: str, debug_bytes: float) -> None:
    compiler, flags = BUILDS[name]
    for unit, text in {"filler": FILLER, "hot": HOT}.items():
        Path(f"{unit}.c").write_text(text)
        output_of(compiler, "-O2", "-g", "-c", f"{unit}.c")
        if name.endswith("no-aranges"):
            output_of("objcopy", "--remove-section=.debug_aranges", f"{unit}.o")
    half = ["filler.o"] * round(debug_bytes / debug_info_bytes("filler.o") / 2)
    linker = ["-fuse-ld=lld"] if shutil.which("ld.lld") else []
    output_of(compiler, *linker, *flags, *half, "hot.o", *half, "-o", PROGRAM)


def evict(path: str) -> None:
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cached_percent(path: str) -> float:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE) as mapping:
        pages = (ctypes.c_ubyte * -(-len(mapping) // mmap.PAGESIZE))()
        start = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(mapping)))
        if ctypes.CDLL(None, use_errno=True).mincore(start, ctypes.c_size_t(len(mapping)), pages):
            raise OSError(ctypes.get_errno(), "mincore failed")
    return 100 * sum(page & 1 for page in pages) / len(pages)


def measure_debug_size(this: Round, workload: Workload) -> None:
    name = workload.name
    if not this.number:
        build(name, float(workload.command[1]))
        this.table.add(name, SIZE, debug_info_bytes(PROGRAM) / MEGABYTE)
    evict(PROGRAM)
    if cached_percent(PROGRAM) > 1:
        raise subprocess.CalledProcessError(1, "evict", stderr="TMPDIR must be on a disk")
    run = measure(workload, "dwell")
    this.table.add(name, PACKED_READ if BUILDS[name][1] else READ, cached_percent(PROGRAM))
    this.table.add(name, CPU, run.helper_cpu_seconds)
    this.table.add(name, MEMORY, run.memory.helper_bytes / MEGABYTE)
    this.table.add(name, LINELESS, "hot.c:3" not in output_of("./dwell", "report", PROFILE))


def plan(scale: float) -> Plan:
    command = [PROGRAM, str(DEBUG_BYTES * scale)]
    return {"debug-size": (measure_debug_size, [Workload(name, command) for name in BUILDS])}
