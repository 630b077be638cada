"""The size of a profile of CPython, beside perf's."""
from pathlib import Path

import stacks
from measure import PERF_DATA, PROFILE, PROFILERS, measure, record
from rounds import Plan, Round
from table import Figure
from workloads import Workload, timed_workloads

SAMPLE_BYTES = Figure("a minute: bytes a sample, without names", at_most=12)
RECORDER_CPU = Figure("a minute: recorder CPU, of a core", "%", 2, at_most=1.5)
FILE_SIZE = Figure("4 s: the file, with --no-sources", " kB", 0)
SMALLER = Figure("4 s: times smaller than perf's", digits=0, at_least=50)

PROFILERS["no-sources"] = [*PROFILERS["dwell"][:-1], "--no-sources", "--"]

# Repeats the work until the time is up.
FOR_SECONDS = """\
import os, runpy, signal, sys
signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
signal.setitimer(signal.ITIMER_REAL, float(sys.argv[1]))
sys.argv = ["work.py", "1000000"]
runpy.run_path("work.py")
"""


def cpython_for(seconds: float) -> Workload:
    cpython = timed_workloads(1)[0]
    return Workload(cpython.name, [cpython.command[0], "-c", FOR_SECONDS, str(seconds)],
                    cpython.files)


def measure_long(this: Round, workload: Workload) -> None:
    """Sizes hardly vary, and so long a run is its own average. One round is enough."""
    if this.number:
        return
    run, ours = measure(workload, "dwell"), stacks.dwell_stacks()
    this.table.add(workload.name, SAMPLE_BYTES, ours.sample_bytes / ours.samples)
    this.table.add(workload.name, RECORDER_CPU, 100 * run.recorder_cpu_seconds / run.seconds)


def measure_short(this: Round, workload: Workload) -> None:
    for name in this.order("no-sources", "perf"):
        record(workload, name)
    paths = {"dwell": Path(PROFILE), "perf": Path(PERF_DATA)}
    this.compare(workload, FILE_SIZE, lambda name: paths[name].stat().st_size / 1e3)
    if this.with_perf:
        this.table.add(workload.name, SMALLER,
                       paths["perf"].stat().st_size / paths["dwell"].stat().st_size)


def plan(scale: float) -> Plan:
    return {"minute": (measure_long, [cpython_for(60 * scale)]),
            "size": (measure_short, [cpython_for(4 * scale)])}
