"""Programs that time their own lines, set beside their profiles.

These are statistical, and never retry. A line may be off by 3 points, or by 4.5 standard errors of
a share of the samples that were taken, whichever is more.
"""
import json
import math
import platform
import re
from pathlib import Path

import pytest

from support import CASES, compile_program, compile_text, require_root, run, thorough

pytestmark = pytest.mark.alone


def build(folder, case):
    return compile_program(folder, f"{case}.c", *["other_threads.c"] * (case == "parked"))


def check(dwell, program, *, points=3.0, under=(), **options):
    done = run([*under, *dwell.command("record", "-q", "--", program, **options)], cwd=dwell.folder)
    truth = json.loads(done.stdout.splitlines()[-1])
    report = dwell.report("--by", "line")
    # Parked threads are judged by the report's own shares, and so by its idle rule. On a slow host
    # their first wait for a CPU is a real part of the total.
    percent = program.name == "parked"
    others_ns = int(re.search(r"other_threads_ns (\d+)", done.stderr)[1]) if percent else 0
    timed_part = truth["timed_ns"] / (truth["timed_ns"] + others_ns)
    # Deep stacks are sampled sparsely, but its phases are long, so that earns it no allowance.
    is_sparse = program.name == "deep"
    assert len(truth["lines"]) >= 2
    for line, share in truth["lines"].items():
        expected = share * timed_part
        rows = [row for row in report["rows"]
                if Path(row["file"] or "").stem == program.name and row["line"] == int(line)]
        measured = sum(row["total_percent"] if percent else 100 * row["total"] / truth["timed_ns"]
                       for row in rows)
        standard_error = math.sqrt(expected * (100 - expected) / report["samples"])
        allowance = 0 if is_sparse else 4.5 * standard_error
        assert measured == pytest.approx(expected, abs=max(points, allowance)), line
    assert report["samples"] > (100 if is_sparse else 500)


ALL_CASES = ["mixed", "lockstep", "parked", "short_waits", "undisturbed", "deep", "odd_frames",
             "fibers"]


@pytest.mark.parametrize("case", ALL_CASES)
def test_with_perf(dwell, folder, perf, case):
    check(dwell, build(folder, case), user=True)
    assert dwell.info()["sampler"] == "perf"


@pytest.mark.parametrize("case", ALL_CASES)
def test_where_perf_is_refused(dwell, folder, case):
    check(dwell, build(folder, case), points=5.0 if case == "short_waits" else 3.0, user=True,
          no_perf=True)
    assert dwell.info()["sampler"] == "ptrace"


@pytest.mark.parametrize("case", ["lockstep", *thorough("mixed", "deep", "odd_frames")])
def test_where_the_host_takes_the_cpu_away(dwell, folder, perf, case):
    under = [compile_program(folder, "steal.c"), 22, 8000]
    trial = run([*under, "true"], status=None)
    if trial.returncode == 77:
        pytest.skip(trial.stderr.strip())
    check(dwell, build(folder, case), under=under, user=True)


@pytest.mark.thorough
@pytest.mark.parametrize("case, cc", [
    ("undisturbed", "gcc -O0 -g"), ("short_waits", "clang -O0 -g"), ("odd_frames", "clang -O0 -g"),
    ("mixed", "clang -O2 -g -fno-omit-frame-pointer")])
def test_other_builds(dwell, folder, case, cc):
    check(dwell, compile_program(folder, f"{case}.c", cc=cc), user=True)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has probes for calls")
def test_long_calls_are_found_by_an_ordinary_user(dwell, folder, perf):
    truth = json.loads(dwell.record(build(folder, "long_calls"), user=True).stdout)["lines"]
    rows = dwell.report("--by", "function")["rows"]
    shares = {row["name"]: row["total_percent"] for row in rows}
    computing, reading = truth.values()
    assert shares["compute"] == pytest.approx(computing, abs=3)
    # The first calls go to finding it, and a call loses what was written out while it lasted.
    assert reading * 0.6 < shares["read_much"] < reading + 3


def test_root_sees_into_the_kernel(dwell, folder, perf):
    require_root()
    check(dwell, compile_program(folder, "mixed.c", cc="gcc -O0 -g"))
    modules = {row["name"]: row for row in dwell.report("--by", "module")["rows"]}
    assert modules["[kernel]"]["self_percent"] > 5


@pytest.mark.thorough
@pytest.mark.parametrize("period_ns", [500_000, 1_003_009, 16_666_667])
def test_other_loop_rates(dwell, folder, period_ns):
    text = (CASES / "lockstep.c").read_text()
    text = text.replace("frame < 4000", f"frame < {3_000_000_000 // period_ns}")
    text = text.replace("1000000", str(period_ns)).replace("300000", str(period_ns * 3 // 10))
    check(dwell, compile_text(folder, "lockstep.c", text), user=True)
