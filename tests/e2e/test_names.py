"""Names in real recordings. test_names_*.py try the same without sampling, in more variants."""
from pathlib import Path

import pytest

from names_support import split_debug
from support import compile_text, require, require_root, run

# Each phase waits, so that its row is there however the samples fall.
PROGRAM = """#include <unistd.h>
namespace mesh {
template <typename T> struct Grid {
    __attribute__((always_inline)) void settle() { usleep(200000); asm(""); }
    __attribute__((noinline)) void refine() { settle(); }
};
}
int main(int count, char **words) {
    if (count > 1) unlink(words[0]);
    mesh::Grid<int>().refine();
    asm("");
}
"""
STACK = ("main", "mesh::Grid<int>::refine", "mesh::Grid<int>::settle")


def check_names(dwell, folder):
    assert any(stack[at:at + 3] == STACK for stack in dwell.folded() for at in range(len(stack)))
    lines = {(row["name"], row["line"]) for row in dwell.report()["rows"]
             if row["file"] == str(folder / "grid.cc")}
    assert set(zip(STACK, (10, 5, 4))) <= lines


@pytest.mark.parametrize("cc", ["g++ -O2 -g", "clang++ -O2 -g"])
def test_the_profile_outlives_the_program_and_its_source(dwell, folder, cc):
    program = compile_text(folder, "grid.cc", PROGRAM, cc=cc)
    split_debug(program, folder / "grid.debug")
    dwell.record(program, user=True)
    for name in ("grid", "grid.cc", "grid.debug"):
        (folder / name).unlink()
    check_names(dwell, folder)
    assert "usleep(200000)" in dwell.run("source", "grid.cc").stdout


def test_a_program_that_deletes_itself(dwell, folder):
    dwell.record(compile_text(folder, "grid.cc", PROGRAM, cc="g++ -O2 -g"), "delete")
    check_names(dwell, folder)


def test_source_options(dwell, folder):
    program = compile_text(folder, "grid.cc", PROGRAM, cc="g++ -O2 -g")
    (folder / "moved").mkdir()
    (folder / "grid.cc").rename(folder / "moved/grid.cc")
    source_map = ["--source-map", f"{folder}={folder}/moved"]
    for flags, embedded in [([], False), (source_map, True),
                            ([*source_map, "--no-sources"], False)]:
        dwell.record(program, flags=flags)
        assert ("usleep(200000)" in dwell.run("source", "grid.cc", status=None).stdout) == embedded


def test_the_vdso_and_plt_stubs(dwell, folder):
    dwell.record(compile_text(folder, "ticks.c", """#include <string.h>
        #include <time.h>
        int main(void) {
            struct timespec now;
            char *volatile text = "";
            volatile size_t length;
            for (int i = 0; i < 4000000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
            for (int i = 0; i < 100000000; i++) length = strlen(text);
        }""", flags="-fno-builtin"), user=True)
    rows = dwell.report("--by", "function")["rows"]
    assert "strlen@plt" in {row["name"] for row in rows}
    assert next(row["name"] for row in rows if row["module"] == "[vdso]") == "clock_gettime"


HOT_SCRIPT = """function spin(n) { let x = 0; while (n--) x ^= n; return x }
for (let i = 0; i < 2000; i++) spin(1e5);
console.log(process.pid)"""


def hottest_jit_function(dwell):
    rows = dwell.report("--by", "function", "--sort", "self")["rows"]
    return next(row["name"] for row in rows if row["module"] == "[jit]")


@pytest.mark.parametrize("option", ["--perf-basic-prof", "--perf-prof"])
def test_node(dwell, folder, option):
    require("node")
    (folder / "hot.js").write_text(HOT_SCRIPT)
    pid = int(dwell.record("node", "--no-turbo-inlining", option, "hot.js", user=True).stdout)
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    assert "spin " in hottest_jit_function(dwell)


def test_node_with_its_own_pids_and_tmp(dwell, folder):
    require("node")
    require_root()
    unshare = ["unshare", "--mount", "--pid", "--fork"]
    if run([*unshare, "true"], status=None).returncode:
        pytest.skip("namespaces are not allowed")
    script = "mount -t tmpfs none /tmp; node --no-turbo-inlining --perf-basic-prof -e \"$0\""
    dwell.record(*unshare, "sh", "-ec", script, HOT_SCRIPT)
    assert "spin " in hottest_jit_function(dwell)
