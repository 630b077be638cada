"""Every export against `dwell report`, and against its real reader where one installs."""
import json
import os
import pty
import re
import time
from collections import Counter
from xml.etree import ElementTree

import pytest

from export_support import (FORMATS, HOSTILE, MAIN, READERS, RICH, load, rows, speedscope_profiles,
                            trace_events)
from import_support import stacks
from region_support import build, counts_of
from sketches import LIBC, word, write_sketch
from support import FIXTURES, TIMEOUT_SECONDS, compile_text, require, run

SVG = "{http://www.w3.org/2000/svg}"
SELECTORS = [
    "", "--state all --from 10.5ms --to 100ms", "--hide-system --state all",
    "--thread app --focus solve --ignore norm", "--state blocked --from warm",
    "--metric page-faults", "--metric io-bytes",
]

COUNTED = """#include <unistd.h>
__attribute__((noipa)) int nap(void) { return usleep(30000) + 1; }
__attribute__((noipa)) int blink(void) { return 1; }
__attribute__((noipa)) int doze(void) { return usleep(300000) + 1; }
__attribute__((noipa)) int tail_call(void) { return doze(); }
int main(void) {
    int sum = tail_call();
    for (int i = 0; i < 3; i++) sum += nap();
    for (int i = 0; i < 70; i++) sum += blink();
    return sum != 74;
}
"""


def export(dwell, name, *arguments):
    return dwell.run("export", *arguments, "--format", name).stdout


def functions(dwell, figure, *arguments):
    return {row["name"]: row[figure]
            for row in dwell.report(*arguments, "--by", "function")["rows"] if row[figure]}


def svg_frames(text):
    return ElementTree.fromstring(text).findall(f"{SVG}g")


def annotated(dwell, inclusive):
    """The first event's cost for each function, according to callgrind_annotate."""
    done = run(["callgrind_annotate", "--threshold=100", "--auto=no", f"--inclusive={inclusive}",
                dwell.folder / "out"], cwd="/usr")
    assert not done.stderr
    table = done.stdout.partition("file:function")[2]
    found = re.findall(r"^ *([\d,]+) .*?  \S+?:(.*) \[[^\[]*\]$", table, re.MULTILINE)
    return {name: int(cost.replace(",", "")) for cost, name in found
            if cost != "0" and name != "[no caller]"}


def callgrind_figures(text):
    """Each function's own first event, and the count of its calls."""
    names, own, calls = {}, Counter(), Counter()
    lines = iter(text.splitlines())
    for line in lines:
        if found := re.fullmatch(r"(c?fn)=\((\d+)\) ?(.*)", line):
            names[found[1]] = names.setdefault(found[2], found[3])
        elif found := re.match(r"calls=(\d+)", line):
            calls[names["cfn"]] += int(found[1])
            next(lines)
        elif line[:1].isdigit():
            own[names["fn"]] += int(line.split()[1])
    return own, calls


def drawn(dwell, *arguments):
    """The lines of each box and arrow, as Graphviz lays them out."""
    done = run(["dot", "-Tsvg"], input=export(dwell, "dot", *arguments))
    assert not done.stderr
    groups = list(ElementTree.fromstring(done.stdout).iter(f"{SVG}g"))
    return [[[text.text.strip() for text in group.iter(f"{SVG}text")]
             for group in groups if group.get("class") == kind] for kind in ("node", "edge")]


@pytest.mark.parametrize("selectors", SELECTORS)
def test_every_stack_keeps_its_weight(dwell, selectors):
    write_sketch(dwell.folder, RICH)
    words = selectors.split()
    expected = stacks(dwell, *words)
    assert expected
    for name, read in READERS.items():
        assert read(load(export(dwell, name, *words))) == expected, name
    dwell.run("export", *words, "--format", "pprof", "-o", "out.pb.gz")
    assert stacks(dwell, "out.pb.gz") == expected
    frames = svg_frames(export(dwell, "svg", *words))
    widths = Counter((path[:depth + 1] for path in expected for depth in range(len(path))))
    assert Counter((frame.get("data-name"), int(frame.get("data-size"))) for frame in frames[1:]) \
        == Counter((start[-1], sum(weight for path, weight in expected.items()
                                   if path[:len(start)] == start)) for start in widths)


def test_pprof_export_and_import_keeps_every_total(dwell):
    recorded = FIXTURES / "version-1.dwell"
    dwell.run("export", recorded, "--format", "pprof", "-o", "once")
    dwell.run("export", "once", "--format", "pprof", "-o", "twice")
    for by in ("line", "function", "file", "module", "thread", "process"):
        totals = [Counter((row["name"], row["file"], row["line"], row["total"], row["self"])
                          for row in dwell.report(path, "--by", by)["rows"])
                  for path in (recorded, "once", "twice")]
        assert totals[0] == totals[1] == totals[2], by


def test_timelines_leave_gaps_and_name_waits(dwell):
    write_sketch(dwell.folder, RICH)
    trace = load(export(dwell, "trace"))
    assert [(event["name"], event["ts"]) for event in trace_events(trace, "state")] == [
        ("[sleep]", 70000), ("[sleep]", 120000), ("[runnable]", 120000), ("[runnable]", 130000)]
    assert [(event["name"], event["ts"]) for event in trace_events(trace, "mark")] == [
        ("warm", 60000)]
    assert not trace_events(load(export(dwell, "trace", "--to", "50ms")), "mark")
    firefox = load(export(dwell, "firefox", "--thread", "app", "--state", "running"))
    samples = rows(firefox["threads"][0]["samples"])
    assert [sample["time"] for sample in samples if sample["stack"] is None] == [70, 129]
    assert "int main(void);" in firefox["shared"]["sources"]["content"]
    assert list(speedscope_profiles(load(export(dwell, "speedscope")))) == [
        "All threads, added up", "app 100, in app", "worker 101, in app"]


def test_firefox_has_a_wait_in_pieces_under_its_reason(dwell):
    write_sketch(dwell.folder, RICH)
    data = load(export(dwell, "firefox", "--thread", "app", "--state", "blocked"))
    samples, shared = rows(data["threads"][0]["samples"]), data["shared"]
    assert [sample["time"] for sample in samples] == list(range(70, 120))
    frame = rows(shared["frameTable"])[shared["stackTable"]["frame"][samples[0]["stack"]]]
    category = data["meta"]["categories"][frame["category"]]
    assert (category["name"], category["subcategories"][frame["subcategory"]], frame["line"]) == (
        "Waiting", "sleep", 31)


def test_runs_with_one_pid_stay_apart(dwell):
    write_sketch(dwell.folder, f"{LIBC}9 user {MAIN}\nrun app\nprocess 100 app\n7 user {MAIN} f\n")
    for name, read in READERS.items():
        assert read(load(export(dwell, name))) == stacks(dwell), name
    assert len({thread["pid"] for thread in load(export(dwell, "firefox"))["threads"]}) == 2


def test_regions_and_counters_of_a_recording(dwell):
    dwell.record(build(dwell.folder, "regions/timed.c"), "150", flags=["--memory"])
    counts = counts_of(dwell)
    trace, firefox = load(export(dwell, "trace")), load(export(dwell, "firefox"))
    in_trace, in_firefox = Counter(), Counter()
    for event in trace_events(trace, "region"):
        if event["ph"] == "b":
            in_trace[event["name"].removesuffix(" (many visits)")] += event["args"].get("visits", 1)
    for marker in rows(firefox["threads"][0]["markers"]):
        name = firefox["shared"]["stringArray"][marker["name"]]
        in_firefox[name] += marker["data"].get("count", 1)
    assert in_trace == in_firefox == counts
    assert {"CPU", "Resident memory"} <= {counter["name"] for counter in firefox["counters"]} == {
        event["name"] for event in trace_events(trace, "counter")}
    naps = stacks(dwell, "--region", "nap")
    for name, read in READERS.items():
        assert read(load(export(dwell, name, "--region", "nap"))) == naps
    dwell.run("export", "--format", "pprof", "-o", "out")
    require("go")
    top = run(["go", "tool", "pprof", "-top", "-unit=ns", "-tagfocus=region=frame",
               "-relative_percentages", dwell.folder / "out"]).stdout
    assert f" of {dwell.report('--region', 'frame')['total']}ns total" in top


def test_go_tool_pprof_reads_it(dwell):
    require("go")
    write_sketch(dwell.folder, RICH)
    dwell.run("export", "--format", "pprof", "-o", "out")
    done = run(["go", "tool", "pprof", "-top", "-unit=ns", "-nodefraction=0", dwell.folder / "out"])
    found = re.findall(r"^ *(\d+)\S* +\S+% +\S+% +(\d+)ns +\S+% +(\S+)", done.stdout, re.MULTILINE)
    assert {name: int(total) for _, total, name in found} == functions(dwell, "total")
    assert {name: int(own) for own, _, name in found if own != "0"} == functions(dwell, "self")
    assert "norm (inline)" in done.stdout and "Mark at 0.060000 s: warm" in done.stdout


@pytest.mark.thorough
@pytest.mark.parametrize("selectors", ["", "--hide-system", "--metric page-faults"])
def test_callgrind_annotate_reads_it(dwell, selectors):
    require("callgrind_annotate")
    write_sketch(dwell.folder, RICH)
    words = selectors.split()
    dwell.run("export", *words, "--format", "callgrind", "-o", "out")
    assert annotated(dwell, "no") == functions(dwell, "self", *words)
    assert annotated(dwell, "yes") == functions(dwell, "total", *words)


@pytest.mark.thorough
def test_callgrind_keeps_namesakes_apart(dwell):
    require("callgrind_annotate")
    write_sketch(dwell.folder,
                 f"{LIBC}3 user copy@a.c:2:1 libc.so.6!copy@a.c:9:8\n2 user copy@a.c:2:1\n")
    dwell.run("export", "--format", "callgrind", "-o", "out")
    assert annotated(dwell, "yes") == {"copy": 5000000, "copy #2": 3000000}


@pytest.mark.thorough
def test_graphviz_draws_what_the_thresholds_leave(dwell):
    require("dot")
    write_sketch(dwell.folder, RICH)
    nodes, edges = drawn(dwell)
    assert ["app", "solve", "58.82%, 100 ms", "(17.65% self)"] in nodes
    assert len(nodes) == len(functions(dwell, "total")) and len(edges) == 11
    nodes, edges = drawn(dwell, "--node-threshold", "50", "--edge-threshold", "50%")
    assert sorted(node[1] for node in nodes) == ["_start", "main", "solve", "start_main"]
    assert edges == [["85.29%"]] * 2


def test_callgrind_has_own_costs_and_counted_calls(dwell):
    dwell.record(compile_text(dwell.folder, "counted.c", COUNTED),
                 flags=[f"--count={name}" for name in ("nap", "blink", "doze", "tail_call")])
    text = export(dwell, "callgrind")
    own, calls = callgrind_figures(text)
    assert own == functions(dwell, "self")
    assert (calls["nap"], calls["blink"]) == (3, 70)
    # Samples find doze under main, which did not call it.
    assert set(re.search("exact for (.*)", text)[1].split("; ")) == {"nap", "blink", "tail_call"}
    assert "but exact for" not in export(dwell, "callgrind", "--hide-system")


def test_dot_has_what_the_thresholds_leave(dwell):
    write_sketch(dwell.folder, RICH)
    assert export(dwell, "dot").count(" -> ") == 11
    text = export(dwell, "dot", "--node-threshold", "50", "--edge-threshold", "50%")
    assert text.count(" -> ") == 2 and "58.82%, 100 ms" in text and "norm" not in text


def write_hostile_sketch(dwell):
    """Returns the names as text spells them, and as a picture does."""
    lines = "".join(f"1 user {word(name)}@{word(name)}:1:1\nmark 1 {word(name)}\n"
                    for name in HOSTILE)
    write_sketch(dwell.folder, f"run {word(HOSTILE[1])}\nprocess 7 {word(HOSTILE[0])}\n{lines}")
    spelt = {path[0].replace(",", ";") for path in dwell.folded()}
    return spelt, {name.replace("\uffff", "\ufffd") for name in spelt}


@pytest.mark.thorough
def test_graphviz_draws_hostile_names_as_text(dwell):
    require("dot")
    _, pictured = write_hostile_sketch(dwell)
    assert {node[1] for node in drawn(dwell)[0]} == pictured


def test_hostile_names_stay_text(dwell):
    spelt, pictured = write_hostile_sketch(dwell)
    for name in set(FORMATS) - {"pprof"}:
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", export(dwell, name)), name
    for name, read in READERS.items():
        assert set(read(load(export(dwell, name)))) == {(name,) for name in HOSTILE}
    dwell.run("export", "--format", "pprof", "-o", "out")
    assert set(functions(dwell, "self", "out")) == spelt
    svg = export(dwell, "svg")
    assert {frame.get("data-name") for frame in svg_frames(svg)[1:]} == pictured
    assert len(list(ElementTree.fromstring(svg).iter(f"{SVG}script"))) == 1
    assert len(re.findall("^fn=", export(dwell, "callgrind"), re.MULTILINE)) == len(HOSTILE)


def test_an_empty_selection_gives_a_whole_file_and_a_warning(dwell):
    write_sketch(dwell.folder, RICH)
    for name in FORMATS:
        assert "no stack matches" in dwell.run("export", "--format", name, "--focus", "none", "-o",
                                               name).stderr
    for name, read in READERS.items():
        assert not read(load((dwell.folder / name).read_text()))
    assert len(svg_frames((dwell.folder / "svg").read_text())) == 1


def test_imported_profiles_feed_what_they_can(dwell):
    folded, script = FIXTURES / "import/stacks.folded", FIXTURES / "import/script.txt"
    for name in ("firefox", "trace"):
        done = dwell.run("export", folded, "--format", name, "-o", "out", status=1)
        assert "has no timeline" in done.stderr and not (dwell.folder / "out").exists()
    assert READERS["speedscope"](load(export(dwell, "speedscope", folded))) == stacks(dwell, folded)
    for name, read in READERS.items():
        assert read(load(export(dwell, name, script))) == stacks(dwell, script), name
    dwell.run("export", folded, "--format", "pprof", "-o", "out")
    assert stacks(dwell, "out") == stacks(dwell, folded)


def test_mistakes_are_named(dwell):
    write_sketch(dwell.folder, RICH)
    for value in ("many", "101", "nan"):
        done = dwell.run("export", "--format", "dot", "--edge-threshold", value, status=2)
        assert "a percentage from 0 to 100" in done.stderr
    for name in FORMATS:
        assert "cannot write /dev/full" in dwell.run("export", "--format", name, "-o", "/dev/full",
                                                     status=1).stderr
    ends = pty.openpty()
    assert "with -o" in dwell.run("export", "--format", "pprof", stdout=ends[1], status=2).stderr
    for end in ends:
        os.close(end)


@pytest.mark.thorough
def test_gprof2dot_reads_callgrind(dwell):
    require("gprof2dot")
    write_sketch(dwell.folder, RICH)
    dwell.run("export", "--format", "callgrind", "--ignore", "split", "-o", "out")
    done = run(["gprof2dot", "-f", "callgrind", "-n0", "-e0", dwell.folder / "out"])
    found = re.findall(r'label="(?:.*?\\n)?([^\\]+)\\n([\d.]+)%\\n\(', done.stdout)
    assert not done.stderr and {name: float(share) for name, share in found} == pytest.approx(
        functions(dwell, "total_percent", "--ignore", "split"), abs=0.01)


@pytest.mark.thorough
def test_the_firefox_profiler_reads_it(dwell):
    """profiler-cli is in npm's @firefox-devtools/profiler-cli, and has the viewer's own loader."""
    require("profiler-cli")
    write_sketch(dwell.folder, RICH)
    dwell.run("export", "--format", "firefox", "--thread", "app", "-o", "out.json")

    def ask(*words, **options):
        environment = {**os.environ, "PROFILER_CLI_SESSION_DIR": str(dwell.folder / "sessions")}
        return run(["profiler-cli", *words], cwd=dwell.folder, env=environment, **options)

    # It gives its daemon only half a second to start.
    ask("load", "out.json", status=None)
    try:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while ask("thread", "select", "t-0", status=None).returncode:
            assert time.monotonic() < deadline
        answer = ask("thread", "functions", "--limit", "99", "--json")
        found = json.loads(answer.stdout)["functions"]
        assert "warm" in ask("thread", "markers").stdout
    finally:
        ask("stop", "--all")
    assert {row["name"]: row["totalSamples"] * 1e6 for row in found} == pytest.approx(
        functions(dwell, "total", "--thread", "app"))
