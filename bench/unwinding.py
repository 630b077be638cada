"""The speed of the unwinder, and of importing a perf.data beside samply."""
import os
import shutil
import time
from pathlib import Path

from measure import PERF_DATA, PROFILE, output_of, own_cpu_seconds, record, running
from rounds import Plan, Round
from table import Figure
from workloads import Workload, timed_workloads

WARM = Figure("unwinding a frame that was seen before", " ns", at_most=25)
FIRST = Figure("unwinding a frame, in the first 200 stacks", " ns", 0)
DEPTH = Figure("frames in a stack", digits=0)
IMPORT = Figure("dwell merge, with names and lines", " s", 3)
PEER_IMPORT = Figure("samply import, without names", " s", 3)
IMPORT_RATIO = Figure("import, times samply's", digits=2, at_most=1)
CONVERSION_RATIO = Figure("CPU time without the naming helper, times samply's", digits=2, at_most=1)

IMPORTS = {
    "dwell": ["./dwell", "merge", PERF_DATA, "-o", PROFILE],
    "samply": ["./samply", "import", PERF_DATA, "--save-only", "-o", "samply.json.gz"],
}


def copy_tools(folder: str) -> None:
    """samply is often in a home folder, where an ordinary user could not run it."""
    if samply := shutil.which("samply"):
        os.chmod(shutil.copy(samply, folder), 0o755)


def measure_unwinder(this: Round, workload: Workload) -> None:
    for name, text in workload.files.items():
        Path(name).write_text(text)
    figures = map(float, output_of("./unwind_cost", *workload.command).split()[-3:])
    for figure, value in zip((WARM, FIRST, DEPTH), figures):
        this.table.add(workload.name, figure, value)


def import_seconds(name: str) -> tuple[float, float]:
    """From start to exit, and the CPU time of the importer's own process."""
    start = time.monotonic()
    with running(Workload(name, IMPORTS[name]), []) as pid:
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        return time.monotonic() - start, own_cpu_seconds(pid)


def measure_import(this: Round, workload: Workload) -> None:
    if not this.with_perf:
        this.table.notes.append("Without perf there is no perf.data to import.")
        return
    if not this.number:
        record(workload, "perf")
    names = list(IMPORTS) if Path("samply").exists() else ["dwell"]
    seconds, cpu_seconds = {}, {}
    for name in this.order(*names):
        seconds[name], cpu_seconds[name] = import_seconds(name)
    this.table.add(workload.name, IMPORT, seconds["dwell"])
    if "samply" not in seconds:
        this.table.notes.append("samply is not on PATH, so import has no peer. conda-forge has it: "
                                "micromamba create -p DIR -c conda-forge samply")
        return
    this.table.add(workload.name, PEER_IMPORT, seconds["samply"])
    this.table.add(workload.name, IMPORT_RATIO, seconds["dwell"] / seconds["samply"])
    this.table.add(workload.name, CONVERSION_RATIO, cpu_seconds["dwell"] / cpu_seconds["samply"])


def plan(scale: float) -> Plan:
    cpython, _, sqlite = timed_workloads(max(scale, 1))
    return {"unwind": (measure_unwinder, [cpython, sqlite]),
            "import": (measure_import, timed_workloads(scale)[::2])}
