"""Recording on ARM64, in a qemu guest. Its kernel refuses perf to ordinary users, so root has the
perf sampler and a user the ptrace one. The host's dwell reads the profiles.
"""
import json
import math
import shutil
from pathlib import Path

import pytest

from arm64_guest import CLANG, CROSS_BUILD, GCC, SYSROOT, compile_arm64
from region_support import INCLUDE, counts_of
from support import CASES, FIXTURES, run, tool
from test_device_setup import test_a_recorder_is_small_and_needs_no_library as check_recorder
from test_memory import check_truth
from test_stacks import check as check_callers

pytest_plugins = ["arm64_fixtures"]

USERS = [pytest.param(False, id="root"), pytest.param(True, id="user")]
PARANOID = "/proc/sys/kernel/perf_event_paranoid"
MUSL = SYSROOT / "usr/lib/aarch64-linux-musl"
CASE_NAMES = ["mixed", "lockstep", "parked", "short_waits", "undisturbed", "deep", "odd_frames",
              "fibers"]
# docs/arm64.md says why.
NEED_SPEED = [("short_waits", False), ("short_waits", True), ("deep", False), ("lockstep", False)]
BUILDS = {
    "gcc": f"{GCC} -O2 -g",
    "no-frame-pointers": f"{GCC} -O2 -g -fomit-frame-pointer",
    "key-a": f"{GCC} -O2 -g -mbranch-protection=standard",
    "key-b": f"{GCC} -O2 -g -march=armv8.3-a -mbranch-protection=pac-ret+leaf+b-key",
    "clang": f"{CLANG} -O2 -g -fuse-ld=lld",
    "no-unwind-data": f"{GCC} -O2 -fno-asynchronous-unwind-tables -fno-unwind-tables",
    "musl": f"{GCC} -O2 -g -static -nostdinc -isystem {SYSROOT}/usr/include/aarch64-linux-musl "
            f"-B{MUSL} -L{MUSL}",
}


@pytest.fixture
def perf_for_users(guest, folder):
    """Has the guest allow users what most distributions do: samples, but none in the kernel."""
    before = guest.run(["cat", PARANOID], folder).stdout.strip()
    guest.run(["sh", "-c", f"echo 2 >{PARANOID}"], folder)
    yield
    guest.run(["sh", "-c", f"echo {before} >{PARANOID}"], folder)


def check_whole(dwell):
    info = dwell.info()
    assert info["architecture"] == "aarch64" and info["samples"] > 100
    assert info["incomplete"] <= 0.01 * info["samples"], info["incomplete_by_reason"]
    assert info["incomplete_ns"] <= 0.01 * info["total_ns"]
    return info


def check_lines(dwell, program, *selectors, **options):
    """A line may be off by 3 points, or by 4.5 standard errors, as on x86-64."""
    truth = json.loads(dwell.record(program, **options).stdout.splitlines()[-1])
    info = check_whole(dwell)
    report = dwell.report("--by", "line", "--limit", "0", *selectors)
    assert len(truth["lines"]) >= 2
    for line, expected in truth["lines"].items():
        measured = sum(100 * row["total"] / truth["timed_ns"]
                       for row in report["rows"]
                       if Path(row["file"] or "").stem == program.name and row["line"] == int(line))
        standard_error = math.sqrt(expected * (100 - expected) / report["samples"])
        assert measured == pytest.approx(expected, abs=max(3, 4.5 * standard_error)), line
    return info


@pytest.mark.parametrize("case, user", [
    pytest.param(case, user, id=f"{case}-{'user' if user else 'root'}")
    for case in CASE_NAMES for user in (False, True) if (case, user) not in NEED_SPEED])
def test_case(dwell, folder, case, user):
    info = check_lines(dwell, compile_arm64(folder, f"{case}.c"), user=user)
    assert case != "parked" or info["idle_ns"] > 0.95 * info["total_ns"]
    assert info["sampler"] == ("ptrace" if user else "perf")


@pytest.mark.parametrize("build, user", [("key-a", False), ("key-b", True), ("clang", False)])
def test_other_builds(dwell, folder, build, user):
    check_lines(dwell, compile_arm64(folder, "odd_frames.c", cc=BUILDS[build]), user=user)


def test_the_cpu_signs_return_addresses(guest, folder):
    assert "paca" in guest.run(["grep", "Features", "/proc/cpuinfo"], folder).stdout.split()


@pytest.mark.parametrize("build, user", [("gcc", False), ("gcc", True), ("no-frame-pointers", True),
                                         ("key-a", True), ("clang", True)])
def test_a_wait_in_a_leaf_has_its_caller(dwell, folder, build, user):
    program = compile_arm64(folder, "stacks/leaves.c", cc=BUILDS[build])
    check_lines(dwell, program, "--state", "all", user=user)
    lines = (CASES / "stacks/leaves.c").read_text().splitlines()
    rows = dwell.report("--by", "line", "--state", "all", "--limit", "0")["rows"]
    naps = {lines[row["line"] - 1].strip() for row in rows
            if (row["file"] or "").endswith("leaves.c") and row["line"] and row["total"] > 100e6}
    assert {"NAP(7);", "NAP(4);", "NAP(6);"} <= naps
    # Nothing tells the two calls of one function apart, so neither is named.
    assert "NAP(3);" not in naps
    assert dwell.info()["inferred"] > 100
    assert any(stack[-2:] == ("nap_twice", "syscall") for stack in dwell.folded("--state", "all"))


@pytest.mark.parametrize("build, shape, callers", [
    ("key-b", "altstack", ["main", "signalled", "on_signal"]),
    ("clang", "realigned", ["main", "realigned"]),
    ("gcc", "sized", ["main", "sized"]),
    ("no-unwind-data", "signal", ["main", "signalled", "on_signal"]),
    ("musl", "thread", ["in_thread", "work_long"])])
def test_shape(dwell, folder, build, shape, callers):
    """perf must read a second stack within 1 ms of a sample, for which the guest is too slow."""
    dwell.record(compile_arm64(folder, "stacks/shapes.c", cc=BUILDS[build]), shape,
                 user=shape == "altstack")
    check_callers(dwell, "work", callers)


def test_no_instruction_has_a_wrong_caller(tmp_path):
    """The program is clang's, and its C library gcc's."""
    program = compile_arm64(tmp_path, "stacks/frames.c", cc=BUILDS["clang"], flags="-static")
    done = run([tool("step_unwind"), "all", program], timeout=900)
    counts = json.loads(done.stdout)
    assert counts["wrong"] == 0, done.stderr[:2000]
    assert counts["whole"] > 10_000 and counts["incomplete"] <= 0.01 * counts["whole"]


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("command, function", [
    (["sqlite3", ":memory:", "with recursive n(i) as (select 1 union all select i + 1 from n "
      "where i < 100000) select count(*) from (select i from n order by i * 7919 % 10007)"],
     "sqlite3_step"),
    (["python3", "-S", "-c", "print(sum(len(str(i * i)) for i in range(300000)))"],
     "Py_BytesMain")],
    ids=["sqlite3", "python3"])
@pytest.mark.parametrize("guest", ["fast"], indirect=True)
def test_a_program_of_debians(dwell, command, function, user):
    """The first run fetches files from the host, and the guest's clock leaps while it waits."""
    for _ in range(2):
        dwell.record(*command, user=user)
    assert not check_whole(dwell)["lost_ns"]
    rows = dwell.report("--by", "function", "--limit", "0")["rows"]
    assert next(row for row in rows if row["name"] == function)["total_percent"] > 80


def test_calls_that_a_stop_interrupts_are_repaired(dwell, folder):
    program = compile_arm64(folder, "hosts/hasty.c", flags="-DEPOLL")
    done = dwell.record(program, flags=["-F", "1000"], user=True)
    assert done.stdout == "0 interrupted\n"


@pytest.mark.parametrize("kind", ["plain", "threaded", "merged"])
def test_a_call_is_restarted_only_with_its_own_argument(dwell, folder, kind):
    """Only with threads does glibc keep the argument."""
    program = compile_arm64(folder, "arm64/alternating.c")
    counts = json.loads(dwell.record(program, kind, flags=["-F", "1000"], user=True).stdout)
    assert counts["wrong"] == 0
    assert (counts["interrupted"] == 0) == (kind == "threaded")
    assert ("EINTR" in dwell.run("info").stdout) == (kind != "threaded")


@pytest.mark.parametrize("arguments", [[], ["altstack"]], ids=["own", "other"])
def test_the_return_from_a_handler_is_not_taken_for_a_call(dwell, folder, arguments):
    program = compile_arm64(folder, "arm64/interrupted.c")
    assert dwell.record(program, *arguments, flags=["-F", "1000"], user=True).stdout == "0 failed\n"


def test_long_reads_of_a_device_come_back_whole(dwell):
    done = dwell.record("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=8", user=True)
    assert "8+0 records in" in done.stderr


def test_a_stop_that_overlaps_exec_costs_no_privilege(guest, folder):
    compile_arm64(folder, "hosts/family.c")
    guest.run(["sh", "-c", "cp family /tmp/privileged && chmod 4755 /tmp/privileged"], folder)
    # Many arguments make exec slow, so that stops often fall inside it.
    script = "a=$(yes 0 | head -5000); for i in $(seq 8); do /tmp/privileged identity $a; done"
    done = guest.run(["dwell", "record", "-q", "--", "sh", "-c", script], folder, user=True)
    assert done.stdout == "0\n" * 8


def test_a_user_who_may_use_perf(dwell, folder, perf_for_users):
    info = check_lines(dwell, compile_arm64(folder, "odd_frames.c"), user=True)
    assert info["sampler"] == "perf"
    dwell.record(compile_arm64(folder, "mixed.c"), user=True)
    assert any(stack[-1] == "[system]" and "main" in stack for stack in dwell.folded())


@pytest.mark.parametrize("user", USERS)
def test_regions_are_counted_and_timed(dwell, folder, user):
    program = compile_arm64(folder, "regions/timed.c", flags=INCLUDE)
    truth = json.loads(dwell.record(program, "1000", user=user).stdout)
    assert counts_of(dwell, "--state", "all") == {name: count for name, (count, _) in truth.items()}
    rows = {row["name"]: row for row in dwell.report("--by", "region", "--state", "all")["rows"]}
    assert rows["frame"]["total"] == pytest.approx(truth["frame"][1], rel=0.05)


@pytest.mark.parametrize("user", USERS)
def test_allocations_have_their_lines(dwell, folder, user):
    program = compile_arm64(folder, "heap.c", cc=BUILDS["key-a"])
    check_truth(dwell, dwell.record(program, "family", flags=["--memory"], user=user).stdout)
    assert {stack[0] for stack in dwell.folded("--metric", "alloc-bytes")} == {"_start"}


def test_doctor_names_the_sampler(guest, folder):
    assert "perf" in guest.run(["dwell", "doctor"], folder).stdout
    text = guest.run(["dwell", "doctor"], folder, user=True, status=None).stdout
    assert "ptrace" in text and "perf_event_paranoid" in text


def test_the_static_recorder_is_small_and_needs_no_library():
    check_recorder(CROSS_BUILD / "dwell-recorder-aarch64")


def test_the_static_recorder_is_named_on_the_host(dwell, folder):
    desk = folder.with_name("desk")
    desk.mkdir()
    program = compile_arm64(desk, "odd_frames.c")
    run(["aarch64-linux-gnu-strip", "-o", folder / program.name, program])
    truth = json.loads(dwell.record(folder / program.name, recorder="dwell-recorder-aarch64",
                                    user=True).stdout)
    check_whole(dwell)
    assert not any("sort_some" in stack for stack in dwell.folded())
    dwell.run("symbolize", "--symbols", desk, "--symbols", SYSROOT, "profile.dwell")
    found = {row["line"]: 100 * row["total"] / truth["timed_ns"]
             for row in dwell.report("--by", "line", "--limit", "0")["rows"]
             if (row["file"] or "").endswith("odd_frames.c")}
    for line, expected in truth["lines"].items():
        assert found[int(line)] == pytest.approx(expected, abs=5)


def test_each_cpu_reads_the_others_profile_alike(dwell, guest, folder):
    dwell.record(compile_arm64(folder, "stacks/shapes.c"), "signal")
    shutil.copy(FIXTURES / "version-1.dwell", folder)
    for profile, architecture in [("profile.dwell", "aarch64"), ("version-1.dwell", "x86_64")]:
        assert dwell.info(profile)["architecture"] == architecture
        words = ["report", "--format", "json", profile]
        there = json.loads(guest.run(["dwell", *words], folder).stdout)
        assert there["rows"] and there == json.loads(dwell.run(*words).stdout)


@pytest.mark.parametrize("name", ["libc.so.6", "libm.so.6", "libstdc++.so.6", "libsqlite3.so.0",
                                  "ld-linux-aarch64.so.1"])
def test_rows_agree_with_libdw(name):
    path = next(SYSROOT.glob(f"**/lib/aarch64-linux-gnu/{name}"))
    counts = json.loads(run([tool("compare_rows"), path]).stdout)
    assert counts["rows"] > 1000 and counts["different"] == 0


@pytest.mark.parametrize("guest", ["fast"], indirect=True)
@pytest.mark.parametrize("case, user", NEED_SPEED)
def test_case_at_a_boards_speed(dwell, folder, case, user):
    test_case(dwell, folder, case, user)
