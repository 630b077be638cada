"""The regions of dwell.h, and dwell_pause and dwell_resume."""
import contextlib
import csv
import json
import os
import re
import statistics
import subprocess
import time

import pytest

from region_support import INCLUDE, build, counts_of, rows_of
from support import AS_USER, ROOT, TIMEOUT_SECONDS, require, require_root, run

thorough = pytest.mark.thorough
HOSTS = [pytest.param({"user": True}, id="perf"),
         pytest.param({"user": True, "no_perf": True}, id="ptrace")]


@pytest.fixture(scope="module")
def counted(module_folder):
    return build(module_folder, "regions/counted.c", flags="-ldl")


def warnings_of(dwell):
    lines = dwell.run("report", "--by", "region").stdout.splitlines()
    return [line for line in lines if line.startswith("!") and "egion" in line]


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("case, counts", [
    ("threads", {"worker": 204, "job": 2001000}),
    ("family", {"parent": 1, "step": 313, "brief": 21}),
    ("brief", {"brief": 7})])
def test_counts_are_exact(dwell, counted, host, case, counts):
    dwell.record(counted, case, **host)
    assert counts_of(dwell, "--state", "all") == counts
    assert not [line for line in warnings_of(dwell) if "could not be placed" not in line]
    assert (dwell.folder / "profile.dwell").stat().st_size < 1e6


def test_counts_do_not_depend_on_the_recorder_keeping_up(dwell, counted, perf):
    dwell.record(counted, "starved")
    assert counts_of(dwell, "--state", "all") == {"worker": 2, "job": 4000000}


def test_allocations_are_in_their_regions(dwell, counted):
    dwell.record(counted, "allocating", flags=["--memory"])
    rows = rows_of(dwell, "--metric", "alloc-bytes")
    assert rows["large"]["total"] == pytest.approx(300e6, rel=0.1)
    assert rows["small"]["total"] == pytest.approx(100e6, rel=0.1)


@pytest.mark.parametrize("host", HOSTS)
def test_a_killed_program_keeps_its_counts(dwell, counted, host):
    dwell.record(counted, "killed", status=137, **host)
    assert counts_of(dwell) == {"quick": 1234567, "last": 1}
    assert "'last'" in "".join(warnings_of(dwell))


def test_names_are_copied_and_recursion_counts_once(dwell, counted):
    dwell.record(counted, "names")
    hostile = '=\033[31m"'
    assert counts_of(dwell) == {"table 0": 10, "table 1": 10, "table 2": 10, "x" * 255: 2,
                                "[unnamed]": 3, hostile: 4, "descend": 3000}
    row = rows_of(dwell)["descend"]
    assert row["duration_total"] == pytest.approx(row["max"], rel=0.04)
    assert "\033" not in dwell.run("report", "--by", "region").stdout
    table = csv.DictReader(dwell.run("report", "--by", "region", "--format", "csv")
                           .stdout.splitlines())
    assert [(row["kind"], row["count"]) for row in table if row["name"].startswith("'=")] == [
        ("region", "4")]


def test_unbalanced_calls_get_a_warning_and_lose_nothing_else(dwell, counted):
    dwell.record(counted, "unbalanced")
    assert counts_of(dwell) == {"forgotten": 1, "fine": 40000}
    stray, unclosed = warnings_of(dwell)
    assert "called 2 times" in stray and "40000 had no" in unclosed and "'forgotten'" in unclosed


@pytest.mark.parametrize("case, rows, warning", [("crowded", 1023, "too low by 77"),
                                                 ("limited", 0, "ulimit")])
def test_what_is_lost_is_told(dwell, counted, case, rows, warning):
    dwell.record(counted, case)
    assert len(rows_of(dwell)) == rows
    assert warning in "".join(warnings_of(dwell))


def test_a_later_header_is_told_apart(dwell, folder):
    header = (ROOT / "include/dwell.h").read_text()
    (folder / "dwell.h").write_text(header.replace("PROTOCOL_VERSION 1", "PROTOCOL_VERSION 2"))
    dwell.record(build(folder, "regions/counted.c", cc="gcc -I.", flags="-ldl"), "paused")
    assert not rows_of(dwell)
    assert "protocol version 2" in "".join(warnings_of(dwell))


def test_regions_nest_across_a_library_that_is_unloaded(dwell, folder, counted):
    library = build(folder, "regions/plugin.cc", cc="g++ -O2 -shared -fPIC")
    dwell.record(counted, "plugins", library)
    assert {name: (row["count"], row["within"]) for name, row in rows_of(dwell).items()} == {
        "host": (1, None), "plugin": (20, "host"), "thrower": (20, "plugin"),
        "back in the host": (20, "plugin")}
    assert not warnings_of(dwell)


@pytest.mark.parametrize("host", HOSTS)
def test_a_program_pauses_its_recording(dwell, counted, host):
    dwell.record(counted, "paused", **host)
    assert counts_of(dwell) == {"wanted": 10}
    functions = {name for stack in dwell.folded() for name in stack}
    assert "burn_until" in functions and "unwanted" not in functions


def test_durations_are_those_of_the_programs_clock(dwell, counted):
    lengths = sorted(map(int, dwell.record(counted, "spread").stdout.split()))
    row = rows_of(dwell)["spread"]
    assert 200_000 * 0.96 <= row["median"] <= statistics.median_high(lengths) * 1.04
    assert 5_000_000 * 0.96 <= row["p99"] <= lengths[197] * 1.04
    assert row["p99"] <= row["max"] <= lengths[-1] * 1.02
    assert 64_000_000 <= row["total"] == row["duration_total"] <= sum(lengths)
    assert row["mean"] == pytest.approx(row["total"] / 200, abs=1)
    # The middle of the run may lie outside the regions, if the start or the end was held up.
    tables = [rows_of(dwell, *bound) for bound in (["--to", "50%"], ["--from", "50%"])]
    halves = [rows["spread"] for rows in tables if "spread" in rows]
    assert sum(half["count"] for half in halves) == 200
    assert all(half["count_is_exact"] for half in halves)


def test_repeats_and_merges_add_up(dwell, counted):
    dwell.record(counted, "names", flags=["--repeat", "2"])
    inside = dwell.report("--region", "descend")["total"]
    dwell.run("merge", "profile.dwell", "-o", "copy.dwell")
    dwell.record(counted, "spread")
    outside = dwell.report("--region", "spread")["total"]
    changes = dwell.json("diff", "copy.dwell", "profile.dwell", "--by", "region")["rows"]
    assert {(row["name"], bool(row["before"]), bool(row["after"])) for row in changes} >= {
        ("descend", True, False), ("spread", False, True)}
    dwell.run("merge", "copy.dwell", "profile.dwell", "-o", "all.dwell")
    counts = counts_of(dwell, "all.dwell")
    assert (counts["descend"], counts["spread"]) == (6000, 200)
    assert dwell.report("all.dwell", "--region", "descend")["total"] == inside > 0
    assert dwell.report("all.dwell", "--region", "sp*")["total"] == outside > 0
    assert "--by region" in dwell.run("report", "--region", "absent").stderr


@contextlib.contextmanager
def started(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def request(server):
    server.stdin.write(b"x")
    assert server.stdout.read(1) == b"x"


def is_counting(server):
    with open(f"/proc/{server.pid}/maps", encoding="utf-8") as maps:
        return {line.split()[4] for line in maps if "dwell1-block" in line}


def attach_and_count(dwell, server, host, ends_well=True):
    """Makes requests until one is recorded, and then two more."""
    command = dwell.command("record", "-q", "-p", str(server.pid), **host)
    before, deadline = is_counting(server), time.monotonic() + TIMEOUT_SECONDS
    with started(command, cwd=dwell.folder, stderr=subprocess.DEVNULL) as recorder:
        while is_counting(server) == before:
            assert time.monotonic() < deadline and recorder.poll() is None
            time.sleep(0.02)
            request(server)
        request(server)
        request(server)
        if ends_well:
            recorder.terminate()
            recorder.wait(TIMEOUT_SECONDS)
            assert 2000 < counts_of(dwell, "--state", "all")["request"] <= 3000


PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}


@pytest.mark.parametrize("host", HOSTS)
def test_attaching_works_again_and_after_a_recorder_is_killed(dwell, counted, host):
    with started([*AS_USER, counted, "served"], **PIPES) as server:
        request(server)
        assert not is_counting(server)
        attach_and_count(dwell, server, host)
        attach_and_count(dwell, server, host, ends_well=False)
        attach_and_count(dwell, server, host)
        server.stdin.close()
        assert server.wait(TIMEOUT_SECONDS) == 0


def test_root_attaches_to_another_network_namespace(dwell, counted):
    require_root()
    require("unshare")
    if run(["unshare", "--net", "true"], status=None).returncode:
        pytest.skip("may not make a namespace")
    with started(["unshare", "--net", *AS_USER, counted, "served"], **PIPES) as server:
        request(server)
        attach_and_count(dwell, server, {})


def test_a_child_with_pids_of_its_own_is_found_late_and_said_to_be(dwell, counted):
    require("unshare")
    if run(["unshare", "--pid", "--fork", "true"], status=None).returncode:
        pytest.skip("may not make a namespace")
    command = dwell.command("record", "-q", "unshare", "--pid", "--fork", counted, "served")
    with started(command, cwd=dwell.folder, **PIPES) as recorder:
        for _ in range(50):
            request(recorder)
            time.sleep(0.02)
        recorder.stdin.close()
        assert recorder.wait(TIMEOUT_SECONDS) == 0
    assert 0 < counts_of(dwell, "--state", "all")["request"] < 50000
    warnings = "".join(warnings_of(dwell))
    assert "first regions" in warnings and "Unbalanced" not in warnings


@pytest.mark.alone
@pytest.mark.parametrize("cc, host", [
    ("gcc -O2", {"user": True}),
    *(pytest.param(f"{cc} -O{level}", {}, marks=thorough)
      for cc in ("gcc", "clang") for level in (0, 2, 3)),
    pytest.param("gcc -O2 -m32", {}, marks=thorough),
    pytest.param("gcc -O2 -flto -static -s -Wl,--gc-sections", {}, marks=thorough),
    pytest.param("musl-gcc -O2", {}, marks=thorough),
    pytest.param("gcc -O2", {"no_perf": True}, marks=thorough)])
def test_shares_agree_with_the_programs_clock(dwell, folder, cc, host):
    program = build(folder, "regions/timed.c", cc=cc, flags="-g")
    truth = json.loads(dwell.record(program, 4500, flags=["-F", "3000"], **host).stdout)
    whole = dwell.report()["total"]
    rows = rows_of(dwell)
    for name, (count, length) in truth.items():
        assert rows[name]["count"] == count
        for total in rows[name]["total"], dwell.report("--region", name)["total"]:
            assert 100 * total / whole == pytest.approx(100 * length / whole, abs=3), name
    assert re.search(r"frame\n.*   \w", dwell.run("report", "--by", "region").stdout)


USE = """#include <dwell.h>
int NAME(int x);
int NAME(int x) {
    DWELL_REGION("a");
    DWELL_REGION("b");
    DWELL_MARK(M);
    dwell_region_enter("c");
    dwell_region_exit();
    dwell_pause();
    dwell_resume();
    return x;
}
"""
ARM64_HEADERS = "/usr/aarch64-linux-gnu/include"
STRICT = "-Wall -Wextra -pedantic -Wshadow -Wconversion -Wundef -Werror"


@pytest.mark.parametrize("cc", [
    "gcc -std=c89 -O2", "clang -std=c2x -m32", "g++ -xc++ -std=c++98 -Wold-style-cast",
    "clang++ -xc++ -std=c++20 -O2", "gcc -std=c99 -U__linux__", "g++ -xc++ -DDWELL_DISABLE",
    *(pytest.param(f"{cc} -std={standard} {flags}", marks=thorough)
      for cc, standards in [("gcc", ["c89", "c11", "c2x"]), ("clang", ["c89", "c11"]),
                            ("g++ -xc++", ["c++98", "c++2b"]),
                            ("clang++ -xc++", ["c++98", "c++17"])]
      for standard in standards for flags in ["-O0", "-O3 -flto", "-O2 -fsanitize=undefined"])])
def test_the_header_is_clean_and_links_from_two_files(folder, cc):
    (folder / "one.c").write_text(USE.replace("NAME", "one"))
    main = "int main(void) { return two(0); }\n"
    (folder / "two.c").write_text(USE.replace("NAME", "two") + main)
    run([build(folder, "one.c", "two.c", cc=f"{cc} {STRICT}")])


@thorough
def test_the_header_compiles_for_arm64(folder):
    require("clang")
    if not os.path.isdir(ARM64_HEADERS):
        pytest.skip("libc6-dev-arm64-cross is not installed")
    run(["clang", "--target=aarch64-linux-gnu", "-isystem", ARM64_HEADERS, *STRICT.split(),
         "-std=c89", "-O2", INCLUDE, "-c", "-xc", "-"], input=USE, cwd=folder)
