"""dwell record --count, and dwell report --by call."""
import contextlib
import csv
import subprocess
import time

import pytest

from region_support import INCLUDE
from support import AS_USER, CASES, compile_program, compile_text, require, run
from view_support import viewing

PLAIN = {"leaf": 1000, "hidden": 50, "many": 50, "recurse": 1023, "tiny": 100, "ping": 2000000,
         "pong": 1999999, "loop_at_entry": 50, "starts_with_call": 50, "who_called": 1,
         "depth_here": 1}


def thorough(*values):
    return [pytest.param(value, marks=pytest.mark.thorough) for value in values]


def count(*globs):
    return [word for glob in globs for word in ("--count", glob)]


def rows_of(dwell, *selectors):
    return {row["name"]: row for row in dwell.report("--by", "call", *selectors)["rows"]}


def counts_of(dwell, *selectors):
    return {name: row["calls"] for name, row in rows_of(dwell, *selectors).items()}


def problems_of(dwell):
    return {each["name"]: each for each in dwell.report("--by", "call")["problems"]}


def line_of(word):
    lines = (CASES / "calls.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if word in line)


@pytest.fixture(scope="module")
def calls(module_folder):
    return compile_program(module_folder, "calls.c")


@pytest.fixture(scope="module")
def plugin(module_folder):
    return compile_text(module_folder, "plugin.c", "long plugged(long x) { return 3 * x; }",
                        flags="-shared -fPIC")


@pytest.fixture(scope="module")
def plain(module_dwell, calls):
    done = module_dwell.record(calls, "plain", user=True,
                               flags=count(*PLAIN, "strlen", "memcpy", "folded", "no_such_*"))
    assert done.stdout == run([calls, "plain"]).stdout
    return module_dwell


def test_counts_and_callers_are_exact(plain):
    rows = rows_of(plain)
    assert {name: rows[name]["calls"] for name in PLAIN} == PLAIN
    assert all(rows[name]["exact"] for name in PLAIN)
    assert [(each["name"], each["line"], each["calls"]) for each in rows["leaf"]["callers"]] == [
        ("first_caller", line_of("FIRST"), 700), ("second_caller", line_of("SECOND"), 300)]
    assert [(each["name"], each["tail_call"]) for each in rows["pong"]["callers"]] == [
        ("ping", True)]
    assert sum(each["calls"] for each in rows["strlen"]["callers"]
               if each["module"] == "calls") == 100


def test_what_is_not_counted_is_named_with_the_reason(plain):
    problems = problems_of(plain)
    assert problems["folded"]["kind"] == "uncounted" and "inlined" in problems["folded"]["reason"]
    assert problems["who_called"]["kind"] == "untimed"
    assert "memcpy" not in problems
    assert problems["no_such_*"]["kind"] == "no_match"
    text = plain.run("report", "--by", "call").stdout
    for part in ("folded in calls is not counted", "'no_such_*' matched no", "2,000,000",
                 "from first_caller", "Counting cost about"):
        assert part in text


def test_csv_selectors_and_merging(plain):
    text = plain.run("report", "--by", "call", "--format", "csv").stdout
    table = list(csv.DictReader(text.splitlines()))
    assert {row["name"]: int(row["calls"]) for row in table} == counts_of(plain)
    first = plain.report("--by", "call")["rows"][0]
    assert float(table[0]["total_percent"]) == pytest.approx(first["total_percent"], abs=1e-4)
    assert list(table[0].items())[-2:] == [("metric", "time"), ("unit", "ns")]
    assert counts_of(plain, "--focus", "first_caller")["leaf"] == 700
    assert counts_of(plain, "--ignore", "first_caller")["leaf"] == 300
    halves = [counts_of(plain, option, "50%") for option in ("--to", "--from")]
    assert sum(half.get("ping", 0) for half in halves) == PLAIN["ping"]
    plain.run("merge", "profile.dwell", "-o", "merged.dwell")
    assert counts_of(plain, "merged.dwell") == counts_of(plain)


@pytest.mark.parametrize("cc", ["gcc -O1 -g -static", *thorough(
    "gcc -O0 -g", "gcc -Os -g -no-pie", "gcc -O3 -g -fno-plt -fcf-protection",
    "gcc -O2 -static-pie", "clang -O0 -g", "clang -O2 -g", "gcc -O1 -g -fsanitize=address")])
def test_other_builds(dwell, folder, cc):
    program = compile_program(folder, "calls.c", cc=cc)
    dwell.record(program, "plain", flags=count(*PLAIN), user=True, no_perf=True)
    assert counts_of(dwell) == PLAIN


def test_durations_and_longjmp(dwell, calls):
    done = dwell.record(calls, "timed", flags=count("nap", "jumper", "leaf"))
    naps_ns, jumps_ns = map(float, done.stdout.split())
    rows = rows_of(dwell)
    assert (rows["nap"]["calls"], rows["jumper"]["calls"]) == (5, 500)
    assert 100e6 <= rows["nap"]["total"] <= naps_ns * 1.001
    assert 0 < rows["jumper"]["total"] <= jumps_ns
    assert "leaf" not in counts_of(dwell, "--to", "100ms")
    assert counts_of(dwell, "--from", "150ms", "--to", "100%")["leaf"] == 700


@pytest.mark.parametrize("cc", ["g++ -O2 -g", *thorough(
    "g++ -O2 -static", "g++ -O0 -static-libgcc -static-libstdc++", "clang++ -O2 -g")])
def test_exceptions(dwell, folder, cc):
    program = compile_program(folder, "calls_throw.cpp", cc=cc)
    dwell.record(program, flags=count("shapes::Solver::*", "shapes::twice", "attempt", "usleep",
                                      "__cxa_throw", "_Unwind_RaiseException"))
    rows = rows_of(dwell)
    assert {name: row["calls"] for name, row in rows.items()} == {
        "shapes::Solver::step": 401, "shapes::twice<int>": 100, "shapes::twice<double>": 100,
        "attempt": 100, "__cxa_throw": 101, "_Unwind_RaiseException": 101, "usleep": 1}
    assert not any("not seen" in each for each in dwell.report("--by", "call")["remarks"])


def test_threads(dwell, calls, sampler):
    dwell.record(calls, "threads", flags=[*sampler, *count("leaf", "quit")], user=True)
    assert counts_of(dwell) == {"leaf": 1000100, "quit": 100}
    if "perf" in sampler:
        assert counts_of(dwell, "--thread", "worker") == {"leaf": 1000000}


def test_signals(dwell, calls):
    done = dwell.record(calls, "signals", flags=count("leaf"))
    assert counts_of(dwell) == {"leaf": int(done.stdout)}


def test_fork_and_exec(dwell, calls, sampler):
    dwell.record("sh", "-c", f"{calls} family", flags=[*sampler, *count("leaf", "forker")],
                 user=True)
    assert counts_of(dwell) == {"leaf": 3 * 300 + 4 * 700, "forker": 1}
    assert dwell.report("--by", "call")["exact"]


def test_fibers_keep_their_counts(dwell, calls):
    dwell.record(calls, "fibers", flags=count("leaf", "yield", "swapcontext"))
    assert counts_of(dwell) == {"leaf": 100, "yield": 200, "swapcontext": 200}


def test_a_library_that_is_loaded_again_and_again(dwell, calls, plugin):
    dwell.record(calls, "load", plugin, user=True,
                 flags=["--repeat", 2, *count("plugin:*ed", "dlopen", "dlsym")])
    assert counts_of(dwell) == {"plugged": 60, "dlopen": 6, "dlsym": 6}


def test_the_time_profile_keeps_whole_stacks(dwell, calls, sampler):
    dwell.record(calls, "spin", flags=[*sampler, *count("leaf", "spin_*")], user=True)
    stacks = [stack for stack in dwell.folded() if "leaf" in stack or "dwell_count_call" in stack]
    assert any("dwell_count_call" in stack for stack in stacks)
    assert all(stack[0] == "_start" for stack in stacks)
    assert {stack[stack.index("main"):stack.index("leaf")] for stack in stacks
            if "leaf" in stack} <= {("main", "spin_outer", "spin_inner")}
    assert not [stack for stack in dwell.folded() if stack[0] == "[incomplete]" and
                any("dwell" in name or "spin" in name for name in stack)]


def test_clones_count_as_their_function(dwell, folder):
    program = compile_text(folder, "clones.c", """
        #include <stdio.h>
        volatile int sink;
        __attribute__((noinline)) static int scaled(int x, int by, int z) { return sink = x * by; }
        #define FIVE(x) x; x; x; x; x
        int split(int x) { if (x & 3) return 0; FIVE(FIVE(fprintf(stdout, "%d", x))); return 1; }
        int inlines(int x) { return sink ? 0 : split(x); }
        int (*volatile pointer)(int) = split;
        int main(void) { for (int i = 1; i <= 40; i++) scaled(i, 7, i), pointer(i); }""")
    symbols = run(["nm", program]).stdout
    assert "scaled.constprop" in symbols and "split.part" in symbols
    dwell.record(program, flags=count("scaled", "split"))
    assert counts_of(dwell) == {"scaled": 40, "split": 40}
    assert problems_of(dwell)["split"]["kind"] == "partial"
    assert not rows_of(dwell)["split"]["exact"]


@pytest.mark.parametrize("cc", ["gcc -O2 -g -finstrument-functions", "gcc -O2 -g -pg", *thorough(
    "clang -O2 -g -finstrument-functions", "gcc -O0 -g -pg -mfentry", "gcc -O2 -g -pg -static")])
def test_instrumented_builds_count_every_function(dwell, folder, cc):
    program = compile_program(folder, "calls.c", cc=cc)
    dwell.record(program, "plain")
    counts = counts_of(dwell)
    assert [counts[name] for name in ("main", "leaf", "hidden", "recurse")] == [1, 1000, 50, 1023]
    if "-pg" in cc:
        require("gprof")
        assert " 700/1000 " in run(["gprof", "-b", "-q", program], cwd=folder).stdout
    else:
        assert [(each["name"], each["calls"]) for each in rows_of(dwell)["folded"]["callers"]] == [
            ("plain", 50)]
    dwell.record(program, "once", flags=["--no-count"])
    assert "--count" in dwell.run("report", "--by", "call", status=1).stderr


def test_a_plain_report_tells_what_counting_cost_unasked(dwell, folder):
    program = compile_program(folder, "calls.c", cc="gcc -O2 -g -pg")
    dwell.record(program, "threads")
    assert "with --no-count" in dwell.run("report").stdout


@pytest.fixture(scope="module")
def hazards(module_folder):
    return compile_program(module_folder, "calls_hazards.cpp", cc="g++ -O2 -g")


def test_computed_jumps_into_the_first_instructions(dwell, hazards):
    names = ("by_distances", "by_addresses", "by_label", "to_entry")
    dwell.record(hazards, "tables", flags=count(*names))
    assert counts_of(dwell) == dict.fromkeys(names, 10)


def test_a_signal_handler_may_unwind_from_any_instruction(dwell, hazards):
    dwell.record(hazards, "interrupted", flags=count("inner", "middle", "outer"))
    counts = counts_of(dwell)
    assert counts["inner"] == counts["middle"] == counts["outer"] > 0


def test_cancelled_threads_run_their_destructors(dwell, hazards):
    dwell.record(hazards, "cancelled", flags=count("waits", "victim", "read"))
    counts = counts_of(dwell)
    assert (counts["waits"], counts["victim"]) == (50, 50)


def test_children_that_are_killed_at_exec_hold_up_no_others(dwell, hazards):
    dwell.record(hazards, "killed", flags=count("inner"))


def test_sampling_memory_changes_no_count_and_no_caller(dwell, hazards):
    def callers(*flags):
        dwell.record(hazards, "allocates", flags=[
            *flags, *count("malloc", "realloc", "free", "memcpy", "clock_gettime", "syscall")])
        return {(name, each["name"], each["line"]): each["calls"]
                for name, row in rows_of(dwell).items() for each in row["callers"]}

    alone = callers()
    assert list(alone.values()).count(20000) == 3
    assert callers("--memory") == alone


@pytest.fixture(scope="module")
def phases(module_folder):
    return compile_text(module_folder, "phases.c", """
        #include <dwell.h>
        #include <stdlib.h>
        #include <unistd.h>
        volatile int sink;
        __attribute__((noipa)) void step(void) { sink++; }
        __attribute__((noipa)) void same(void) { sink--; }
        static void steps(int count) { while (count--) step(); }
        int main(int count, char **words) {
            steps(atoi(words[1])), same();
            dwell_pause(), steps(5000), dwell_resume();
            dwell_region_enter("phase"), steps(300), dwell_region_exit();
            dwell_pause(), dwell_resume(), steps(20);
        }""", flags=INCLUDE)


def test_pauses_and_regions_select_calls(dwell, phases, sampler):
    dwell.record(phases, 1000, flags=[*sampler, *count("step")])
    assert counts_of(dwell) == {"step": 1320}
    assert counts_of(dwell, "--region", "phase") == {"step": 300}


def test_brief_regions_get_their_own_calls(dwell, folder):
    program = compile_text(folder, "turns.c", """
        #include <dwell.h>
        volatile int sink;
        __attribute__((noipa)) void work(void) { for (int i = 0; i < 99999; i++) sink++; }
        int main(void) {
            for (int turn = 0; turn < 500; turn++) {
                dwell_region_enter("calls"), work(), dwell_region_exit();
                DWELL_REGION("none");
                for (int i = 0; i < 99999; i++) sink++;
            }
        }""", flags=INCLUDE)
    dwell.record(program, flags=["-F", 3000, *count("work")])
    assert counts_of(dwell, "--region", "calls")["work"] == pytest.approx(500, abs=25)
    assert counts_of(dwell, "--region", "none").get("work", 0) < 25


def test_the_page_gets_the_table_and_a_track(dwell, phases):
    dwell.record(phases, 1000, flags=count("step"))
    with viewing(dwell) as view:
        assert view.ask("calls")["rows"] == dwell.report("--by", "call")["rows"]
        row = view.ask("calls")["rows"][0]
        assert view.ask("function", function=row["function_id"])["function"]["name"] == row["name"]
        assert view.ask("calls", region="phase")["calls"] == 300
        assert view.tracks()["calls"]["total"] == 1320


def test_diff(dwell, phases):
    dwell.record(phases, 1000, flags=count("step", "same"))
    dwell.record(phases, 1500, flags=["--repeat", 2, *count("step", "same")])
    rows = dwell.json("diff", "--by", "call", "--noise", 100)["rows"]
    assert [(row["name"], row["before_calls"], row["after_calls"], row["significant"])
            for row in rows] == [("step", 1320, 1820, True), ("same", 1, 1, False)]
    assert "+500" in dwell.run("diff", "--by", "call").stdout
    table = csv.DictReader(dwell.run("diff", "--by", "call", "--format", "csv").stdout.splitlines())
    assert [(row["name"], row["after_calls"], row["unit"]) for row in table] == [
        ("step", "1820", "ns"), ("same", "1", "ns")]
    dwell.record(phases, 1)
    assert "later profile has no" in dwell.run("diff", "--by", "call", status=1).stderr


@pytest.mark.thorough
def test_counts_stay_exact_when_the_counters_run_out(dwell, folder):
    program = compile_text(folder, "crowd.c", """
        #include <pthread.h>
        #define TEN(x) x; x; x; x; x; x; x; x; x; x
        volatile int sink;
        __attribute__((noipa)) void step(void) { sink++; }
        void *work(void *unused) { TEN(TEN(TEN(step()))); return unused; }
        int main(void) {
            pthread_t thread;
            for (int i = 0; i < 600; i++)
                pthread_create(&thread, 0, work, 0), pthread_join(thread, 0);
        }""")
    dwell.record(program, flags=count("step"))
    assert counts_of(dwell) == {"step": 600000}
    assert "Later callers and threads" in problems_of(dwell)


@contextlib.contextmanager
def started(command, folder):
    with subprocess.Popen([str(word) for word in command], cwd=folder, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            yield process
        except BaseException:
            process.kill()
            raise


def ask(server):
    server.stdin.write(b"x")
    assert server.stdout.readline() == b"\n"


def test_attaching_twice_leaves_the_program_well(dwell, folder, calls, plugin, sampler):
    with started([*AS_USER, calls, "serve", plugin], folder) as server:
        server.stdout.readline()
        for _ in range(2):
            command = dwell.command("record", "-q", *sampler, "-p", server.pid,
                                    *count("hidden", "plugged", "spin_*"), user=True)
            with started(command, folder) as recorder:
                while dwell.run("ctl", "status", "-p", recorder.pid, user=True,
                                status=None).returncode:
                    assert recorder.poll() is None
                    time.sleep(0.02)
                ask(server)
                ask(server)
                recorder.terminate()
            counts = counts_of(dwell)
            assert (counts["hidden"], counts["plugged"]) == (200, 20)
            ask(server)
    assert server.returncode == 0


def test_the_program_outlives_a_killed_recorder(dwell, folder, calls, plugin):
    command = dwell.command("record", "-q", *count("serve", "hidden", "plugged", "leaf"),
                            "sh", "-c", f"{calls} serve {plugin}; echo $?")
    with started(command, folder) as recorder:
        recorder.stdout.readline()
        ask(recorder)
        recorder.kill()
        ask(recorder)
        recorder.stdin.close()
        assert recorder.stdout.read() == b"0\n"


@pytest.mark.thorough
@pytest.mark.parametrize("command", [
    ["python3-dbg", "-c", "import json, ssl; print(sum(map(len, map(json.dumps, range(9999)))))"],
    ["sqlite3", ":memory:", "select sum(value) from generate_series(1, 99999)"],
    ["g++", "-O2", "-S", "-o", "-", CASES / "calls_throw.cpp"]])
def test_real_programs_with_every_function_counted(dwell, command):
    require(command[0])
    assert dwell.record(*command, flags=count("*"), user=True).stdout == run(command).stdout
    assert counts_of(dwell)["malloc"] > 100


def test_wrong_usage(dwell):
    assert "-a" in dwell.run("record", "-a", *count("x"), status=2).stderr
    assert "--tree" in dwell.run("report", "--by", "call", "--tree", status=2).stderr
