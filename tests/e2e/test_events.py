"""dwell record -e, and OProfile's ways to write options."""
import pytest

from support import compile_program, require_lost_counts, require_root

pytestmark = pytest.mark.usefixtures("perf")
FAULTS_BY_LINE = {21: 30000, 22: 10000}


@pytest.fixture(scope="module")
def faults(module_folder):
    return compile_program(module_folder, "faults.c")


def by_line(dwell, metric):
    return {row["line"]: row["total"] for row in dwell.report("--metric", metric)["rows"]
            if (row["file"] or "").endswith("faults.c")}


@pytest.mark.alone
@pytest.mark.parametrize("user", [True, False])
@pytest.mark.parametrize("flags, runs", [
    (["-e", "page-faults"], 1), (["--event=faults:211:0:0:1"], 1),
    (["-e", "page-faults", "--repeat", 2], 2)])
def test_page_faults_are_counted_on_their_lines(dwell, faults, flags, runs, user):
    dwell.record(faults, flags=flags, user=user)
    counted = by_line(dwell, "page-faults")
    for line, count in FAULTS_BY_LINE.items():
        assert counted[line] == pytest.approx(runs * count, rel=0.1)
    assert counted.get(20, 0) < 1000 and by_line(dwell, "time")[20] >= runs * 50e6


def test_events_that_were_lost_are_owned_up_to(dwell, faults):
    require_lost_counts()
    dwell.record(faults, flags=["-e", "page-faults:1"], user=True)
    counted = dwell.report("--metric", "page-faults")["total"]
    assert counted + dwell.info()["lost"] >= sum(FAULTS_BY_LINE.values())


def test_counts_with_losses_are_not_called_exact(dwell, faults):
    script = f"kill -STOP $PPID; {faults}; kill -CONT $PPID; {faults}"
    dwell.record("sh", "-c", script, flags=["-e", "page-faults:1"], user=True)
    report = dwell.report("--metric", "page-faults")
    assert report["lost"] and any(row["margin_percent"] for row in report["rows"])
    assert "may be off by up to" in dwell.run("report", "--metric", "page-faults").stdout


@pytest.mark.alone
def test_each_event_is_a_metric_beside_time(dwell, faults):
    dwell.record(faults, flags=["-e", "minor-faults,cpu-clock", "-e", "major-faults"], user=True)
    assert [(each["name"], each["unit"]) for each in dwell.info()["metrics"]] == [
        ("time", "ns"), ("minor-faults", "events"), ("cpu-clock", "ns"), ("major-faults", "events")]
    assert by_line(dwell, "minor-faults")[21] == pytest.approx(FAULTS_BY_LINE[21], rel=0.1)
    assert by_line(dwell, "cpu-clock")[20]


def test_no_events_are_counted_while_paused(dwell, faults):
    dwell.record(faults, flags=["--paused", "-e", "page-faults"], user=True)
    assert dwell.report("--metric", "page-faults")["total"] == 0


def test_context_switches_are_counted_where_the_program_waits(dwell):
    require_root()
    dwell.record("sleep", "0.05", flags=["-e", "cs:1"])
    assert dwell.report("--metric", "context-switches", "--focus", "*nanosleep*")["total"] >= 1


def test_a_hardware_event_is_sampled_or_else_its_lack_is_explained(dwell, folder, faults):
    done = dwell.record(faults, flags=["--event=CPU_CLK_UNHALTED:100000:0x0f:0:1"], status=None)
    assert "takes no unit mask" in done.stderr
    if done.returncode == 0:
        assert by_line(dwell, "cycles")[20]
    else:
        assert done.returncode == 125 and "this host has no counter for cycles" in done.stderr
        assert not (folder / "profile.dwell").exists()


@pytest.mark.parametrize("depth, frames", [(0, 1), (2, 2)])
def test_callgraph_limits_the_depth(dwell, faults, depth, frames):
    dwell.record(faults, flags=[f"--callgraph={depth}", "-e", "faults"], user=True)
    stacks = dwell.folded("--metric", "page-faults", "--focus", "touch")
    assert {tuple(name for name in stack if not name.startswith("[")) for stack in stacks} == {
        ("main", "touch")[-frames:]}


@pytest.mark.parametrize("flags, no_perf, message", [
    (["-e", "faultz"], False, "the events are page-faults,"),
    (["--separate=thread"], False, "--by thread"),
    (["-e", "faults,page-faults"], False, "given twice"),
    (["-e", "faults", "--sampler", "ptrace"], False, "need the perf sampler"),
    (["-e", "faults"], True, "refuses perf_event_open")])
def test_a_refused_event_runs_nothing(dwell, folder, flags, no_perf, message):
    done = dwell.record("touch", "ran", flags=flags, no_perf=no_perf, status=125 if no_perf else 2)
    assert message in done.stderr and not list(folder.iterdir())


@pytest.mark.parametrize("name", ["branch-load-misses", "node-stores", "cgroup-switches"])
def test_perfs_rarer_names_are_known(dwell, name):
    done = dwell.record("true", flags=["-e", name], status=None)
    assert done.returncode == 0 or (done.returncode == 125 and name in done.stderr)
