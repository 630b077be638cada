"""What sampling costs the program and the recorder, beside perf and gperftools."""
import contextlib
import ctypes.util
import os
import subprocess
import time
from dataclasses import dataclass, replace
from pathlib import Path

import stacks
from heap import SELF_TIMED
from measure import FREQUENCY_HZ, PERF_DATA, PROFILE, PROFILERS, running
from rounds import Plan, Round
from table import Figure
from workloads import Workload, timed_workloads

# With the environment and the C library's own frames, these stay under 8 KB and 64 KB.
SHALLOW_BYTES, DEEP_BYTES = 4000, 56000
PARKED_THREADS = 1000
FAST_HZ = 10000
STARTS = 20
# Read at once, since an ordinary user may be unable to read the checkout.
CASES = {name: (Path(__file__).resolve().parents[1] / "tests/cases" / name).read_text()
         for name in ("ping_pong.c", "truth.h")}

STALL = Figure("stall for each sample; perf's has no stack", " us")
STALL_RATIOS = {SHALLOW_BYTES: Figure("stall, times perf's", digits=2, at_most=1.3),
                DEEP_BYTES: Figure("stall, times perf's", digits=2, at_most=2.5)}
PEER_STALL = Figure("gperftools: stall for each sample", " us")
SLOWDOWN = Figure("times as long as alone; perf takes no stack", digits=2)
PEER_SLOWDOWN = Figure("gperftools: times as long as alone", digits=2)
RECORDER_CPU = Figure("recorder CPU, of a core", "%", 2, at_most=1.5)
PARKED_CPU = Figure(f"added by {PARKED_THREADS:,} parked threads", "%", 2, at_most=0.5)
SWITCHING = Figure("on one core, times as long as alone", digits=2)
SWITCHING_RATIO = Figure("times as long as under perf --switch-events", digits=2, at_most=1.15)
FAST_SAMPLES = Figure(f"samples a second at {FAST_HZ:,} Hz", digits=0)
FAST_LOST = Figure(f"samples lost at {FAST_HZ:,} Hz", digits=0, at_most=0, summed=True)
START = Figure("added start-up time", " ms", at_most=30)

GPERFTOOLS = ctypes.util.find_library("profiler")
PLAIN_PERF = ["perf", "record", "-q", "-F", str(FREQUENCY_HZ), "--all-user", "-o", PERF_DATA]
PREFIXES: dict[str, list[str]] = {
    "alone": [],
    "dwell": PROFILERS["dwell"],
    "perf": [*PLAIN_PERF, "--"],
    # Its usual timer is no quicker than the kernel's tick.
    "gperftools": ["env", f"LD_PRELOAD={GPERFTOOLS}", "CPUPROFILE=gperftools.prof",
                   "CPUPROFILE_REALTIME=1", f"CPUPROFILE_FREQUENCY={FREQUENCY_HZ}"],
}


@dataclass(frozen=True)
class Spin:
    """What spin.c prints."""

    seconds: float
    gap_seconds: float
    short_gap_seconds: float
    parent_cpu_seconds: float

    def stalled_share(self) -> float:
        """Of the time for which it had a CPU."""
        return self.short_gap_seconds / (self.seconds - self.gap_seconds + self.short_gap_seconds)

    def recorder_percent(self) -> float:
        return 100 * self.parent_cpu_seconds / self.seconds


def spinner(name: str, seconds: float, stack_bytes: int, busy: int = 1) -> Workload:
    return Workload(name, ["./spin", str(seconds), str(stack_bytes), str(busy), "0"])


def printed_under(workload: Workload, prefix: list[str]) -> list[float]:
    with running(workload, prefix):
        pass
    return [float(word) for word in Path("stdout").read_text().split()]


def with_peers(this: Round) -> list[str]:
    if GPERFTOOLS:
        return this.order("alone", "dwell", "perf", "gperftools")
    this.table.notes.append("gperftools' libprofiler is not installed, so it is left out.")
    return this.order("alone", "dwell", "perf")


def spin_together(workload: Workload, names: list[str]) -> dict[str, Spin]:
    """The host's own interruptions are as long as samples, and change from second to second. Taking
    turns on one core, all get the same. The recorders are free to use another."""
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0))), *workload.command]
    with contextlib.ExitStack() as stack:
        processes = {name: stack.enter_context(subprocess.Popen(
            [*PREFIXES[name], *pinned], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE))
            for name in names}
        outputs = {name: process.communicate()[0] for name, process in processes.items()}
    for process in processes.values():
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
    return {name: Spin(*map(float, output.split())) for name, output in outputs.items()}


def measure_stall(this: Round, workload: Workload) -> None:
    spins = spin_together(workload, this.order("alone", "dwell", "perf"))

    def stall_us(name: str) -> float:
        return 1e6 * (spins[name].stalled_share() - spins["alone"].stalled_share()) / FREQUENCY_HZ

    this.compare(workload, STALL, stall_us)
    if this.with_perf:
        this.table.add(workload.name, STALL_RATIOS[int(workload.command[2])],
                       stall_us("dwell") / stall_us("perf"))
    if "gperftools" in with_peers(this):
        # It unwinds in the thread, and that can take too long to count as a short gap.
        alone, peer = (Spin(*printed_under(workload, PREFIXES[name]))
                       for name in ("alone", "gperftools"))
        this.table.add(workload.name, PEER_STALL,
                       1e6 * (peer.gap_seconds - alone.gap_seconds) / alone.seconds / FREQUENCY_HZ)


def measure_slowdown(this: Round, workload: Workload) -> None:
    """The program times itself, so that no profiler's start or end counts."""
    timed = replace(workload, command=[workload.command[0], "-c", SELF_TIMED,
                                       *workload.command[1:]])
    seconds = {}
    for name in with_peers(this):
        printed_under(timed, PREFIXES[name])
        seconds[name] = float(Path("seconds").read_text())
    this.compare(workload, SLOWDOWN, lambda name: seconds[name] / seconds["alone"])
    if "gperftools" in seconds:
        this.table.add(workload.name, PEER_SLOWDOWN, seconds["gperftools"] / seconds["alone"])


def measure_recorder(this: Round, workload: Workload) -> None:
    crowded = replace(workload, command=[*workload.command[:-1], str(PARKED_THREADS)])
    percents = {
        name: Spin(*printed_under(crowded if name == "crowded" else workload,
                                  PROFILERS["perf" if name == "perf" else "dwell"])
                   ).recorder_percent()
        for name in this.order("dwell", "crowded", "perf")}
    this.compare(workload, RECORDER_CPU, lambda name: percents[name])
    this.table.add(workload.name, PARKED_CPU, percents["crowded"] - percents["dwell"])


def measure_switches(this: Round, workload: Workload) -> None:
    """The recorder has to share the one core."""
    if not this.number:
        for name, text in workload.files.items():
            Path(name).write_text(text)
        subprocess.run(["gcc", "-O2", "-g", "-pthread", "ping_pong.c", "-o", "ping_pong"],
                       check=True)
    pin = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    prefixes = {**PREFIXES, "perf": [*PLAIN_PERF, "--switch-events", "--"]}
    seconds = {name: printed_under(replace(workload, files={}), [*pin, *prefixes[name]])[0]
               for name in this.order("alone", "dwell", "perf")}
    this.compare(workload, SWITCHING, lambda name: seconds[name] / seconds["alone"])
    if this.with_perf:
        this.table.add(workload.name, SWITCHING_RATIO, seconds["dwell"] / seconds["perf"])


def measure_rate(this: Round, workload: Workload) -> None:
    printed_under(workload, ["./dwell", "record", "-q", "-F", str(FAST_HZ), "-o", PROFILE, "--"])
    ours = stacks.dwell_stacks()
    this.table.add(workload.name, FAST_SAMPLES, ours.samples / ours.seconds)
    this.table.add(workload.name, FAST_LOST, ours.lost)


def measure_start(this: Round, workload: Workload) -> None:
    """From starting the profiler to its exit. perf mostly waits out a second, so it runs once."""
    def mean_ms(name: str) -> float:
        count, start = 1 if name == "perf" else STARTS, time.monotonic()
        for _ in range(count):
            subprocess.run([*PROFILERS[name], *workload.command], check=True)
        return 1e3 * (time.monotonic() - start) / count

    times = {name: mean_ms(name) for name in this.order("alone", "dwell", "perf")}
    this.compare(workload, START, lambda name: times[name] - times["alone"])


def plan(scale: float) -> Plan:
    return {
        "sample": (measure_stall, [spinner("8KB", 3 * scale, SHALLOW_BYTES),
                                   spinner("64KB", 3 * scale, DEEP_BYTES)]),
        "slowdown": (measure_slowdown, timed_workloads(scale / 2)[:1]),
        "recorder": (measure_recorder, [spinner("spin", 4 * scale, SHALLOW_BYTES)]),
        "switches": (measure_switches, [Workload("ping_pong", ["./ping_pong"], CASES)]),
        "rate": (measure_rate, [spinner("two-threads", 3 * scale, SHALLOW_BYTES, busy=2)]),
        "start": (measure_start, [Workload("true", ["true"])]),
    }
