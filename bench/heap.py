"""What --memory costs a program that allocates all the time, beside heaptrack."""
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from measure import PROFILE, PROFILERS, running
from table import Figure, Table
from workloads import Workload, timed_workloads

SLOWER = Figure("--memory: times as long", digits=2, at_most=1.15)
SIDE_BY_SIDE = Figure("--memory: times the CPU, side by side", digits=2, at_most=1.15)
PEER_SLOWER = Figure("heaptrack: times as long", digits=2)
FILE_SIZE = Figure("--memory: profile size", " MB")

PROFILERS["memory"] = ["./dwell", "record", "-q", "--memory", "-o", PROFILE, "--"]
PROFILERS["heaptrack"] = ["heaptrack", "-o", "heaptrack.data"]

# The program times itself: heaptrack does not follow children, so nothing may come in between.
SELF_TIMED = """\
import runpy, sys, time
sys.argv, start = sys.argv[1:], time.monotonic()
runpy.run_path(sys.argv[0], run_name="__main__")
with open("seconds", "w") as out:
    print(time.monotonic() - start, file=out)
"""
# Two of these take turns on one CPU, so whatever slows the machine slows both.
PINNED = """\
import os, runpy, sys, time
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
sys.argv, start = sys.argv[1:], time.thread_time()
runpy.run_path(sys.argv[0], run_name="__main__")
print(time.thread_time() - start)
"""


def workloads(scale: float) -> list[Workload]:
    return [replace(each, command=[each.command[0], "-c", SELF_TIMED, *each.command[1:]])
            for each in timed_workloads(scale / 2) if each.name == "cpython"]


def seconds_under(workload: Workload, profiler: str) -> float:
    """CPython's time with each of its objects from malloc."""
    Path("seconds").unlink(missing_ok=True)
    with running(workload, ["/usr/bin/env", "PYTHONMALLOC=malloc", *PROFILERS[profiler]]) as pid:
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    return float(Path("seconds").read_text())


def cpu_ratio(workload: Workload) -> float:
    """Steadier than whole runs, but blind to waiting for the recorder or for a CPU."""
    pinned = replace(workload, command=[PINNED if word == SELF_TIMED else word
                                        for word in workload.command])
    prefix = ["/usr/bin/env", "PYTHONMALLOC=malloc", "PYTHONHASHSEED=0"]
    with running(pinned, [*prefix, *PROFILERS["memory"]]):
        alone = subprocess.run([*prefix, *pinned.command], capture_output=True, text=True,
                               check=True).stdout
    return float(Path("stdout").read_text()) / float(alone)


def measure_round(table: Table, workload: Workload, order: list[str]) -> None:
    if not shutil.which("heaptrack"):
        table.notes.append("heaptrack is not installed, so --memory has no peer.")
        order = [name for name in order if name != "heaptrack"]
    seconds = {}
    for name in order:
        seconds[name] = seconds_under(workload, name)
        if name == "memory":
            table.add(workload.name, FILE_SIZE, Path(PROFILE).stat().st_size / 1e6)
    table.add(workload.name, SLOWER, seconds["memory"] / seconds["alone"])
    table.add(workload.name, SIDE_BY_SIDE, cpu_ratio(workload))
    if "heaptrack" in seconds:
        table.add(workload.name, PEER_SLOWER, seconds["heaptrack"] / seconds["alone"])
