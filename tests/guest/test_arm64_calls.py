"""record --count on ARM64, in the guest. It runs with SVE, whose registers a system call clears."""
import pytest

from arm64_guest import CLANG, GCC, compile_arm64
from test_calls import PLAIN, count, counts_of, line_of, problems_of, rows_of

pytest_plugins = ["arm64_fixtures"]

FEATURES = "sve256=on"
FEWER = 20
EXPECTED = {**PLAIN, "ping": PLAIN["ping"] // FEWER, "pong": PLAIN["ping"] // FEWER - 1}
GXX = GCC.replace("gcc", "g++")
SIGNED = "-mbranch-protection=standard"
MOVED = {"by_page": 10, "by_address": 10, "by_literal": 10, "if_zero": 20, "if_bit": 20,
         "padded": 10, "signing": 10, "adds_oddly": 10, "lanes_lost": 10}
# Waits until the process has been patched. Nothing else in the guest is recorded.
ATTACH = """dwell record -q -F 50 -p $! {flags} & recorder=$!
            until dwell ctl status >/dev/null 2>&1; do kill -0 $recorder || exit; sleep 0.1; done"""


def build(folder, source="calls.c", cc=f"{GCC} -O2 -g"):
    return compile_arm64(folder, source, cc=cc, flags=f"-DFEWER={FEWER}")


@pytest.mark.parametrize("cc, user", [(f"{GCC} -O2 -g", False),
                                      (f"{GCC} -O2 -g -static {SIGNED}", True),
                                      (f"{CLANG} -O0 -g -fuse-ld=lld", True)])
def test_counts_and_callers_are_exact(dwell, folder, cc, user):
    program = build(folder, cc=cc)
    done = dwell.record(program, "plain", flags=count(*PLAIN, "strlen"), user=user)
    assert done.stdout == dwell.guest.run([program, "plain"], folder).stdout
    rows = rows_of(dwell)
    assert {name: rows[name]["calls"] for name in PLAIN} == EXPECTED
    assert [(each["line"], each["calls"]) for each in rows["leaf"]["callers"]] == [
        (line_of("FIRST"), 700), (line_of("SECOND"), 300)]
    assert sum(each["calls"] for each in rows["strlen"]["callers"] if each["line"] and
               each["file"].endswith("calls.c")) == 100
    assert {name: each["kind"] for name, each in problems_of(dwell).items()} == {
        "who_called": "untimed"}


def test_instructions_that_depend_on_their_place_and_odd_registers(dwell, folder):
    program = build(folder, "arm64/patched.c")
    dwell.record(program, "moved", flags=count(*MOVED, "float_literal"))
    assert counts_of(dwell) == MOVED
    assert "cannot be moved" in problems_of(dwell)["float_literal"]["reason"]


def test_durations_and_longjmp(dwell, folder):
    done = dwell.record(build(folder), "timed", flags=count("nap", "jumper", "leaf"))
    naps_ns, jumps_ns = map(float, done.stdout.split())
    rows = rows_of(dwell)
    assert (rows["nap"]["calls"], rows["jumper"]["calls"]) == (5, 500)
    assert 100e6 <= rows["nap"]["total"] <= naps_ns * 1.001
    assert 0 < rows["jumper"]["total"] <= jumps_ns
    assert not any("not seen" in each for each in dwell.report("--by", "call")["remarks"])


@pytest.mark.parametrize("flags", ["", f"{SIGNED} -static"])
def test_exceptions(dwell, folder, flags):
    program = build(folder, "calls_throw.cpp", f"{GXX} -O2 -g {flags}")
    dwell.record(program, flags=count("shapes::Solver::*", "attempt", "__cxa_throw"))
    assert counts_of(dwell) == {"shapes::Solver::step": 401, "attempt": 100, "__cxa_throw": 101}


@pytest.mark.parametrize("mode, expected", [
    ("threads", {"leaf": 1000000 // FEWER + 100, "quit": 100}),
    ("family", {"leaf": 3 * 300 + 4 * 700, "forker": 1}),
    ("fibers", {"leaf": 100, "yield": 200, "swapcontext": 200})])
def test_threads_children_and_fibers(dwell, folder, mode, expected):
    dwell.record(build(folder), mode, flags=count(*expected), user=True)
    assert counts_of(dwell) == expected


def test_signals(dwell, folder):
    done = dwell.record(build(folder), "signals", flags=count("leaf"))
    assert counts_of(dwell) == {"leaf": int(done.stdout)}


def test_hazards(dwell, folder):
    program = build(folder, "calls_hazards.cpp", f"{GXX} -O2 -g")
    dwell.record(program, "tables", flags=count("by_*s", "by_label", "to_entry"))
    assert counts_of(dwell) == {"by_distances": 10, "by_addresses": 10, "by_label": 10}
    assert "computed jump" in problems_of(dwell)["to_entry"]["reason"]
    dwell.record(program, "cancelled", flags=count("waits", "victim", "read"))
    assert (counts_of(dwell)["waits"], counts_of(dwell)["victim"]) == (50, 50)
    dwell.record(program, "interrupted", flags=count("inner", "middle", "outer"))
    counts = counts_of(dwell)
    assert counts["inner"] == counts["middle"] == counts["outer"] > 0


def test_a_library_that_is_loaded_again_and_again(dwell, folder):
    (folder / "plugin.c").write_text("long plugged(long x) { return 3 * x; }")
    plugin = compile_arm64(folder, "plugin.c", flags=f"-shared -fPIC -nostartfiles {SIGNED}")
    dwell.record(build(folder), "load", plugin, flags=count("plugin:*ed", "dlopen"), user=True)
    assert counts_of(dwell) == {"plugged": 30, "dlopen": 3}


def test_the_time_profile_keeps_whole_stacks(dwell, folder):
    dwell.record(build(folder), "spin", flags=["-F", "2000", *count("leaf", "spin_*")])
    stacks = [stack for stack in dwell.folded()
              if any("dwell_" in name or "spin" in name or name == "leaf" for name in stack)]
    assert any("dwell_count_call" in stack for stack in stacks)
    assert {stack[0] for stack in stacks} == {"_start"}
    assert {stack[stack.index("main"):stack.index("leaf")] for stack in stacks
            if "leaf" in stack} <= {("main", "spin_outer", "spin_inner")}


@pytest.mark.parametrize("flag", ["-finstrument-functions", "-pg"])
def test_instrumented_builds_count_every_function(dwell, folder, flag):
    program = build(folder, cc=f"{GCC} -O2 -g {flag}")
    script = f"""dwell record -q -F 20 {program} plain || exit
                 test ! -e gmon.out || cp gmon.out gmon.dwell"""
    dwell.guest.run(["sh", "-c", script], folder)
    rows = rows_of(dwell)
    assert [rows[name]["calls"] for name in ("leaf", "hidden", "recurse")] == [1000, 50, 1023]
    assert rows["leaf"]["total"] > 0
    if flag == "-pg":
        leaf = rows_of(dwell, "gmon.dwell", "--binary", program)["leaf"]
        assert [(each["name"], each["calls"]) for each in leaf["callers"]] == [
            ("first_caller", 700), ("second_caller", 300)]


def test_attaching_does_not_start_a_sleep_again(dwell, folder):
    script = f"""{build(folder, "arm64/patched.c")} sleeps 20 & sleep 2
                 {ATTACH.format(flags="--count now")}; wait"""
    assert 20 <= float(dwell.guest.run(["sh", "-c", script], folder).stdout) < 21.5
    assert counts_of(dwell) == {"now": 1}


WAITER = """#include <sys/epoll.h>
int main(void) { return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 20000) != 0; }"""


def test_attaching_does_not_fail_a_wait(dwell, folder):
    (folder / "waiter.c").write_text(WAITER)
    script = f"""{build(folder, "waiter.c")} & waiter=$!; sleep 2
                 {ATTACH.format(flags="--count exit")}; wait $waiter && wait"""
    dwell.guest.run(["sh", "-c", script], folder)
    assert counts_of(dwell) == {"exit": 1}


def test_attaching_keeps_a_threads_vectors(dwell, folder):
    script = f"""{build(folder, "arm64/patched.c")} holds & holder=$!; sleep 0.2
                 {ATTACH.format(flags="--count lanes_lost")}; kill $holder
                 wait $holder && wait"""
    dwell.guest.run(["sh", "-c", script], folder)
    assert counts_of(dwell) == {"lanes_lost": 1}


def test_the_program_outlives_a_killed_recorder(dwell, folder):
    script = f"""{build(folder, "arm64/patched.c")} sleeps 20 & sleeper=$!; sleep 0.2
                 {ATTACH.format(flags="--count now")}; kill -9 $recorder; wait $sleeper"""
    assert float(dwell.guest.run(["sh", "-c", script], folder).stdout) >= 20
