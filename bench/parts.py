"""The parts of the benchmark. Each function measures one round of one program into the table."""
import statistics
from pathlib import Path

import advice
import calls
import debug_size
import diff
import scheme
import heap
import view
import regions
import page
import sampling
import size
import stacks
import unwinding
from measure import (FREQUENCY_HZ, PERF_DATA, PROFILE, Run, debug_info_bytes, record, seconds_of,
                     steering_seconds)
from rounds import Plan, Round
from table import Figure
from workloads import Workload, other_workloads, timed_workloads

MEGABYTE = 1e6
PARKED_THREADS = 200
PAUSES = 20

WHOLE = Figure("whole stacks", "%", 2, at_least=99.9)
IMPOSSIBLE = Figure("samples with an impossible caller", digits=0, at_most=0, summed=True)
FALSE_ROOTS = Figure("stacks with an impossible root", digits=0, at_most=0, summed=True)
SAMPLES = Figure("samples", digits=0)
LOST = Figure("samples lost", digits=0, summed=True)
SLOWDOWN = Figure("slowdown", "%", at_most=3)
RECORDER_CPU = Figure("recorder CPU for each busy thread", "%", at_most=3)
HELPER_CPU = Figure("naming helper CPU, in all", " s", 2)
RECORDER_MEMORY = Figure("recorder peak memory", " MB", 0)
HELPER_MEMORY = Figure("naming helper peak memory", " MB", 0)
EXCESS_MEMORY = Figure("both, less the debug information", " MB", 0, at_most=100)
SAMPLE_BYTES = Figure("bytes a sample, without names", at_most=24)
TO_TABLE = Figure("from exit to the table by line", " s", 2)
SOONER = Figure("times sooner than perf", at_least=50)
AGAIN = Figure("a second table by line", " s", 3)
SOONER_AGAIN = Figure("the second: times sooner than perf", at_least=100)
STALL = Figure("stall for each sample", " us")
STALLED = Figure("time taken from the thread", "%", 2, at_most=3)
PTRACE_STALLED = Figure("ptrace: time taken from the busy thread", "%", 2, at_most=6)
PTRACE_SLOWDOWN = Figure("ptrace: slowdown", "%", at_most=6)
PTRACE_WAKES = Figure("ptrace: parked threads woken", digits=0, at_most=0, summed=True)

USUAL_STEERING = Figure("ctl pause or resume, median", " ms", at_most=20)
SLOWEST_STEERING = Figure("ctl pause or resume, slowest", " ms", at_most=20)
PAUSED_STALLED = Figure("paused: time taken from the thread", "%", 2)
PAUSED_CPU = Figure("paused: recorder CPU, with its start and end", " ms")


def slowdown_percent(runs: dict[str, Run], profiler: str) -> float:
    return 100 * (runs[profiler].seconds / runs["alone"].seconds - 1)


def measure_stacks(this: Round, workload: Workload) -> None:
    for name in this.order("dwell", "perf"):
        record(workload, name)
    ours = stacks.dwell_stacks()
    samples, whole = {"dwell": ours.samples}, {"dwell": ours.whole_percent}
    sizes = {"dwell": ours.sample_bytes}
    if this.with_perf:
        samples["perf"], whole["perf"] = stacks.perf_stacks()
        sizes["perf"] = Path(PERF_DATA).stat().st_size
    this.compare(workload, SAMPLES, lambda name: samples[name])
    this.table.add(workload.name, LOST, ours.lost)
    this.compare(workload, WHOLE, lambda name: whole[name])
    this.table.add(workload.name, IMPOSSIBLE, stacks.impossible_callers())
    this.table.add(workload.name, FALSE_ROOTS, stacks.false_roots())
    this.compare(workload, SAMPLE_BYTES, lambda name: sizes[name] / samples[name])


def measure_cost(this: Round, workload: Workload) -> None:
    runs = this.run(workload, "alone", "dwell", "perf")
    this.compare(workload, SLOWDOWN, lambda name: slowdown_percent(runs, name))
    this.compare(workload, RECORDER_CPU,
                 lambda name: 100 * runs[name].recorder_cpu_seconds / runs[name].cpu_seconds)
    this.table.add(workload.name, HELPER_CPU, runs["dwell"].helper_cpu_seconds)
    this.compare(workload, RECORDER_MEMORY,
                 lambda name: runs[name].memory.recorder_bytes / MEGABYTE)
    memory = runs["dwell"].memory
    debug_bytes = sum(debug_info_bytes(path) for path in memory.helper_files
                      if Path(path).name != "dwell")
    excess_bytes = memory.recorder_bytes + max(0, memory.helper_bytes - debug_bytes)
    this.table.add(workload.name, HELPER_MEMORY, memory.helper_bytes / MEGABYTE)
    this.table.add(workload.name, EXCESS_MEMORY, excess_bytes / MEGABYTE)


def measure_report(this: Round, workload: Workload) -> None:
    commands = {
        "dwell": ["./dwell", "report", PROFILE, "--by", "line"],
        "perf": ["perf", "report", "-i", PERF_DATA, "--children", "--sort", "srcline", "--stdio"],
    }
    waits, repeats = {}, {}

    def report_seconds(name: str) -> float:
        seconds = seconds_of(commands[name], this.report_limit_seconds)
        if seconds == this.report_limit_seconds:
            this.table.notes.append(f"{name} report on {workload.name} was stopped after "
                                    f"{seconds:g} s, so its true time is longer.")
        return seconds

    for name in this.order("dwell", "perf"):
        waits[name] = record(workload, name) + report_seconds(name)
        repeats[name] = report_seconds(name)
    this.compare(workload, TO_TABLE, lambda name: waits[name])
    this.compare(workload, AGAIN, lambda name: repeats[name])
    if this.with_perf:
        this.table.add(workload.name, SOONER, waits["perf"] / waits["dwell"])
        this.table.add(workload.name, SOONER_AGAIN, repeats["perf"] / repeats["dwell"])


def stalled_share(runs: dict[str, Run], profiler: str) -> float:
    """Of the spinning thread's time, beyond what it loses with no profiler."""
    spun, stalled, _ = map(float, runs[profiler].output.split())
    return (stalled - float(runs["alone"].output.split()[1])) / spun


def measure_stall(this: Round, workload: Workload) -> None:
    runs = this.run(workload, "alone", "dwell", "perf")
    this.compare(workload, STALL, lambda name: 1e6 * stalled_share(runs, name) / FREQUENCY_HZ)
    this.compare(workload, STALLED, lambda name: 100 * stalled_share(runs, name))


def measure_ptrace(this: Round, workload: Workload) -> None:
    runs = this.run(workload, "alone", "ptrace")
    if workload.command[0] != "./stall":
        this.table.add(workload.name, PTRACE_SLOWDOWN, slowdown_percent(runs, "ptrace"))
        return
    this.table.add(workload.name, PTRACE_STALLED, 100 * stalled_share(runs, "ptrace"))
    if int(workload.command[2]):
        this.table.add(workload.name, PTRACE_WAKES, int(runs["ptrace"].output.split()[2]))


def measure_ctl(this: Round, workload: Workload) -> None:
    seconds = steering_seconds(workload, PAUSES)
    this.table.add(workload.name, USUAL_STEERING, 1e3 * statistics.median(seconds))
    this.table.add(workload.name, SLOWEST_STEERING, 1e3 * max(seconds))
    runs = this.run(workload, "alone", "paused")
    this.table.add(workload.name, PAUSED_STALLED, 100 * stalled_share(runs, "paused"))
    this.table.add(workload.name, PAUSED_CPU, 1e3 * runs["paused"].recorder_cpu_seconds)


def measure_calls(this: Round, workload: Workload) -> None:
    calls.measure_round(this.table, workload)


def measure_diff(this: Round, workload: Workload) -> None:
    diff.measure_round(this.number, this.table, workload)


def measure_view(this: Round, workload: Workload) -> None:
    view.measure_round(this.table, workload)


def measure_page(this: Round, workload: Workload) -> None:
    page.measure_round(this.table, workload)


def measure_advice(this: Round, workload: Workload) -> None:
    advice.measure_round(this.number, this.table, workload)


def measure_regions(this: Round, workload: Workload) -> None:
    regions.measure_cost(this.table, workload)


def measure_scheme(this: Round, workload: Workload) -> None:
    scheme.measure_round(this.table, workload)


def measure_heap(this: Round, workload: Workload) -> None:
    heap.measure_round(this.table, workload, this.order("alone", "memory", "heaptrack"))


def plan(scale: float) -> Plan:
    timed = timed_workloads(scale)
    spin = Workload("spin", ["./stall", str(2 * scale), "0"])
    parked = Workload("parked", ["./stall", str(2 * scale), str(PARKED_THREADS)])
    # These have to outlast the steering, whatever the scale.
    steered = [Workload(each.name, ["./stall", "2", each.command[2]]) for each in (spin, parked)]
    return {
        "stacks": (measure_stacks, timed + other_workloads(scale)),
        "cost": (measure_cost, timed),
        "stall": (measure_stall, [spin]),
        **sampling.plan(scale),
        **unwinding.plan(scale),
        **size.plan(scale),
        **debug_size.plan(scale),
        "report": (measure_report, timed),
        "ptrace": (measure_ptrace, [spin, parked, timed[0]]),
        "ctl": (measure_ctl, steered),
        "advice": (measure_advice, advice.workloads(scale)),
        "regions": (measure_regions, regions.workloads(scale)),
        "scheme": (measure_scheme, scheme.workloads(scale)),
        "calls": (measure_calls, calls.workloads(scale)),
        "diff": (measure_diff, diff.workloads(scale)),
        "memory": (measure_heap, heap.workloads(scale)),
        "view": (measure_view, view.workloads(scale)),
        "page": (measure_page, view.workloads(scale)),
    }
