"""Gambit Scheme programs are shown with their own procedures, lines and stacks."""
import collections
import contextlib
import math
import shutil
import subprocess

import pytest

from scheme_support import BUILDS, build_scheme, paths_to, scheme_stacks, share, whole_share
from support import AS_USER, CASES, require, run
from view_support import viewing

PHASES = ["load-assets!", "mesh-object-render", "shadow-pass", "upload-buffers!", "scene-depth"]
TINY_CALLS = {
    "tiny#": {"run", "tiny#"}, "run": {"left", "right", "fib"}, "left": {"add-one", "twice"},
    "twice": {"add-one"}, "fib": {"fib"},
    "right": {"add-two", "λ_pick!", "many", "optional", "rest", "ping", "pong"},
}
TINY_PROCEDURES = set(TINY_CALLS).union(*TINY_CALLS.values())
CONTROL_PROCEDURES = set("""main repeat generator consume fetch start-producer produce produce-one
    threads red blue red-step blue-step deep dive callback call-out c_between called_back
    called-back waits nap doze""".split())


def thorough(*values):
    return [pytest.param(value, marks=pytest.mark.thorough) for value in values]


def line_of(name, mark):
    lines = (CASES / "scheme" / name).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if mark in line)


def has_line(dwell, procedure, name, mark):
    return any((row["name"], row["line"]) == (procedure, line_of(name, mark))
               and row["file"].endswith(f"/{name}") for row in dwell.report()["rows"])


@pytest.fixture(scope="module")
def control(module_folder):
    return build_scheme(module_folder, "control")


@contextlib.contextmanager
def running(*command):
    """Starts a program as an ordinary user, and waits for its first line."""
    with subprocess.Popen([*AS_USER, *command], stdout=subprocess.PIPE,
                          stdin=subprocess.DEVNULL) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            yield process
        finally:
            process.kill()


@pytest.mark.alone
@pytest.mark.parametrize("build", [
    "single-track", *thorough(*(build for build in BUILDS if build != "single-track"),
                              "single-stripped", "multiple-block-stripped")])
def test_shares_agree_with_the_programs_own_clock(dwell, folder, build):
    runs, truth = 3, collections.Counter()
    done = dwell.record(build_scheme(folder, "mesh", build), 150, flags=["--repeat", runs],
                        user=True)
    for name, text in map(str.split, done.stdout.splitlines()):
        truth[name] += float(text.rstrip("%")) / 100 / runs
    stacks = scheme_stacks(dwell, "--state", "running")
    samples = dwell.info()["samples"]

    def tolerance(part, count):
        return max(0.03, 4 * math.sqrt(part * (1 - part) / count))

    for name, frame in [*zip(PHASES, PHASES), ("gc(included-above)", "[gc]")]:
        assert share(stacks, frame) == pytest.approx(
            truth[name], abs=tolerance(truth[name], samples)), name
    both = share(stacks, "vec4d-component-mul")
    assert share(stacks, "mesh-object-render", "vec4d-component-mul") / both == pytest.approx(
        0.75, abs=tolerance(0.75, samples * both))
    assert share(stacks, "vector->float-array", "[gc]") > share(stacks, "[gc]") / 2
    assert share(stacks, "render-frame", *["scene-depth"] * 21, "spin") > 0
    assert whole_share(dwell) >= 0.95
    if "track" in build:
        assert has_line(dwell, "render-frame", "mesh.scm", "(timed 2 (shadow-pass")
        listing = dwell.run("source", "mesh.scm").stdout.splitlines()
        assert any("%" in line and "; boxes a flonum" in line for line in listing)
        instructions = dwell.run("source", "--asm", "vec4d-component-mul").stdout
        assert "mulsd" in instructions and "#xffffff" not in instructions
    elif "stripped" not in build:
        assert "gsc -track-scheme" in dwell.run("info").stdout


def check_tiny(dwell, program):
    dwell.record(program, 700, user=True)
    assert whole_share(dwell) >= 0.9
    seen = set()
    for stack in scheme_stacks(dwell):
        # Before it runs anything, ___setup calls each host to ask for its labels.
        if stack[0] == "[incomplete]" or "___run" not in stack:
            continue
        own = [name for name in stack if name in TINY_PROCEDURES]
        assert not own or own[0] == "tiny#", ";".join(stack)
        assert own.count("fib") <= 3, stack
        for caller, callee in zip(own, own[1:]):
            assert callee in TINY_CALLS.get(caller, ()), stack
        seen.update(own)
    assert seen >= {"left", "right", "twice", "fib", "rest"}
    return seen


@pytest.mark.parametrize("build", ["multiple-stripped", *thorough(*BUILDS, "single-stripped")])
def test_tiny_procedures_have_only_their_true_callers(dwell, folder, build):
    seen = check_tiny(dwell, build_scheme(folder, "tiny", build))
    assert "block" in build or "λ_pick!" in seen


@pytest.mark.thorough
@pytest.mark.parametrize("build", ["single-block", "multiple"])
@pytest.mark.parametrize("flags", ["-O0", "-Os", "-O2", "-O3 -march=native",
                                   "-fno-omit-frame-pointer -fcf-protection"])
def test_c_compiler_flags_do_not_matter(dwell, folder, build, flags):
    check_tiny(dwell, build_scheme(folder, "tiny", build, flags))


@pytest.mark.parametrize("part, paths", [
    ("generator", {("main", "generator", "repeat", "consume"),
                   ("main", "generator", "repeat", "consume", "fetch", "fetch", "start-producer",
                    "produce", "produce-one")}),
    ("threads", {("red", "repeat", "red-step"), ("blue", "repeat", "blue-step")}),
    ("callback", {("main", "callback", "repeat", "call-out", "c_between", "called_back",
                   "called-back")}),
])
def test_control_that_leaves_the_plain_stack(dwell, control, part, paths):
    done = dwell.run("record", control, part, 400, user=True)
    assert "sampling with ptrace, since the stacks of a Gambit Scheme program" in done.stderr
    report = " ".join(dwell.run("report").stdout.split())
    assert "since the stacks of a Gambit Scheme" in report and "dwell doctor" not in report
    assert paths_to(scheme_stacks(dwell), "spin", CONTROL_PROCEDURES) == paths
    assert whole_share(dwell) >= 0.9


def test_deep_recursion_has_every_frame(dwell, control):
    dwell.record(control, "deep", 300, user=True)
    stacks = scheme_stacks(dwell)
    assert paths_to(stacks, "spin", CONTROL_PROCEDURES) == {("main", "deep", "repeat", "dive")}
    assert {stack.count("descend") for stack in stacks
            if "spin" in stack and stack[0] != "[incomplete]"} == {50001}


def test_depth_limit_is_marked(dwell, control):
    dwell.record(control, "deep", 200, flags=["--depth", "30"], user=True)
    assert {stack[:2] for stack in scheme_stacks(dwell) if "spin" in stack} == {
        ("[incomplete]", "descend")}


def test_waits_have_scheme_stacks(dwell, control, sampler):
    dwell.record(control, "waits", 500, flags=sampler, user=True)
    stacks = scheme_stacks(dwell, "--state", "blocked")
    assert paths_to(stacks, "clock_nanosleep", CONTROL_PROCEDURES) == {
        ("main", "waits", "waits", "nap"), ("main", "waits", "waits", "doze")}


@pytest.mark.parametrize("way", ["script", "perf"])
def test_the_perf_sampler_stops_a_scheme_program(dwell, control, perf, way):
    if way == "script":
        dwell.record("sh", "-c", f"{control} threads 600; true", user=True)
    else:
        dwell.record(control, "threads", 600, flags=["--sampler", "perf"], user=True)
    assert dwell.info()["sampler"] == "perf"
    assert "stopped with ptrace for each sample" in " ".join(dwell.run("report").stdout.split())
    stacks = scheme_stacks(dwell, "--state", "running")
    assert share(stacks, "red", "repeat") + share(stacks, "blue", "repeat") > 0.8


def test_events_have_no_guessed_callers(dwell, control, perf):
    dwell.record(control, "threads", 300, flags=["-e", "page-faults:1"], user=True)
    stacks = scheme_stacks(dwell, "--metric", "page-faults")
    assert {stack for stack in stacks if "litter" in stack} == {("[incomplete]", "litter")}
    assert "not for -e events" in " ".join(dwell.run("info").stdout.split())


def test_attaching(dwell, control):
    with running(control, "server", "60000") as process:
        done = dwell.run("record", "-p", process.pid, "-d", "0.6", user=True)
        assert "sampling with ptrace" in done.stderr
        assert "red-step" in dwell.run("stacks", "-p", process.pid, "-n", 10, user=True).stdout
    assert paths_to(scheme_stacks(dwell), "spin", CONTROL_PROCEDURES) == {
        ("main", "repeat", "red-step")}


@pytest.mark.parametrize("part, reason", [("other-version", "this is Gambit 4.9.7"),
                                          ("other-layout", "not laid out as")])
def test_an_unknown_gambit_gets_c_frames_and_the_reason(dwell, control, part, reason):
    with running(control, part, "60000") as process:
        dwell.run("record", "-p", process.pid, "-d", "0.3", user=True)
    assert " ".join(dwell.run("report").stdout.split()).count(reason) == 1
    stacks = scheme_stacks(dwell)
    assert share(stacks, "___trampoline", "control") > 0 and share(stacks, "spin") == 0


def test_a_procedure_has_the_name_that_defined_it(dwell, control):
    dwell.record(control, "aliased", 200, user=True)
    assert share(scheme_stacks(dwell), "repeat", "original", "spin") > 0


def test_a_stripped_build_does_not_choose_among_aliases(dwell, folder, control):
    run(["strip", "-o", folder / "stripped", control])
    dwell.record(folder / "stripped", "aliased", 200, user=True)
    names = {stack[-2] for stack in scheme_stacks(dwell) if stack[-1] == "spin"}
    # A sample during start-up lists the variables before the program has made or changed them.
    assert names in ({"alias-1 or alias-2"}, {"original"}, {"alias-1 or alias-2 or original"})


@pytest.mark.parametrize("loader", ["gsi", "program"])
def test_interpreted_code_is_shown_by_procedure(dwell, folder, control, loader):
    require("gsi")
    shutil.copy(CASES / "scheme" / "script.scm", folder)
    command = ["gsi", "script.scm"] if loader == "gsi" else [control, "loaded"]
    dwell.record(*command, 500, user=True)
    stacks = scheme_stacks(dwell, "--state", "running")
    assert paths_to(stacks, "inner", {"frame", "heavy", "light"}) == {
        ("frame", "heavy"), ("frame", "light")}
    assert share(stacks, "heavy", "inner") > share(stacks, "light", "inner")
    assert has_line(dwell, "heavy", "script.scm", "@heavy")
    assert has_line(dwell, "inner", "script.scm", "@loop")
    assert "; @loop" in dwell.run("source", "script.scm").stdout
    assert "compile it with `gsc" in " ".join(dwell.run("report").stdout.split())


def test_code_whose_owner_is_not_yet_known_is_not_its_callers(dwell):
    require("gsi")
    dwell.record("gsi", "-e", "(expt 7 10000000)", user=True)
    assert share(scheme_stacks(dwell), "##bignum.*", "[unknown procedure]") > 0


@pytest.mark.thorough
def test_a_compiled_module_that_gsi_loads(dwell, folder):
    require("gsc", "gsi")
    shutil.copy(CASES / "scheme" / "script.scm", folder)
    run(["gsc", "-track-scheme", "-prelude", "(declare (not inline))", "script.scm"], cwd=folder)
    dwell.record("gsi", "script.o1", 500, user=True)
    assert paths_to(scheme_stacks(dwell), "inner", {"script#", "frame", "heavy", "light"}) == {
        ("script#", "script#", "frame", "heavy"), ("script#", "script#", "frame", "light")}
    assert has_line(dwell, "heavy", "script.scm", "@heavy")


def test_merged_runs_keep_their_procedures(dwell, control):
    for name in ("one", "two"):
        dwell.record(control, "threads", 200, flags=["-o", name], user=True)
    dwell.run("merge", "one", "two", "-o", "profile.dwell")
    assert scheme_stacks(dwell).keys() == {*scheme_stacks(dwell, "one"),
                                           *scheme_stacks(dwell, "two")}
    names = [row["name"] for row in dwell.report("--by", "function")["rows"]]
    assert names.count("spin") == 1


def test_the_collector_has_a_track(dwell, control):
    dwell.record(control, "littering", 400, user=True)
    collecting = sum(weight for stack, weight in dwell.folded().items() if "[gc]" in stack)
    with viewing(dwell) as view:
        spans = view.tracks(steps=2000)["gc"]["spans"]
    assert collecting > 0
    assert sum(span["end_ns"] - span["start_ns"] for span in spans) / 1000 == pytest.approx(
        collecting, rel=0.01)
