"""What the perf sampler saves itself must cost no stack."""
import pytest

from support import compile_text

pytestmark = pytest.mark.alone

COMPUTE = """#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}
static void compute(double seconds) { for (double end = now() + seconds; now() < end;) continue; }
"""
WAITS = 12
LONE_WAITS = (COMPUTE + "int main(void) {\n    compute(0.3);\n"
              + "    compute(0.1); usleep(25000);\n" * WAITS + "}\n")
STEADY_DEPTH = COMPUTE + """
static long waits(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}
static void descend(int depth) {
    volatile char locals[1000] = {0};
    if (depth) return descend(depth - 1 + locals[0]);
    compute(0.5);
    long before = waits();
    compute(0.2);
    printf("%ld", waits() - before);
}
int main(void) { descend(52); }
"""


def test_a_lone_wait_wakes_a_sleeping_recorder(dwell, folder, perf):
    dwell.record(compile_text(folder, "lone.c", LONE_WAITS, cc="gcc -O0 -g"), user=True)
    rows = dwell.report("--by", "line", "--state", "blocked")["rows"]
    waits = [row["total"] for row in rows if (row["file"] or "").endswith("lone.c")]
    # A stall of the host can hide one. With no bell, each has about an even chance of being seen.
    assert WAITS - 1 <= len(waits) <= WAITS and min(waits) > 20e6


def test_a_deep_stack_that_fits_the_copy_is_not_stopped_for_long(dwell, folder, perf):
    program = compile_text(folder, "steady.c", STEADY_DEPTH, cc="gcc -O0 -g")
    assert dwell.record(program, user=True).stdout == "0"
    assert dwell.info()["incomplete"] == 0
