"""dwell advise on recordings from the ARM64 guest."""
import re

import pytest

from arm64_guest import GCC, compile_arm64
from test_advise import ADVICE, MORE, RULES, check_first, find_line

pytest_plugins = ["arm64_fixtures"]

MILLISECONDS = 100
# An emulated division is as quick as any instruction. test_arm64_reading.py covers that.
SEEN_RULES = [rule for rule in RULES if rule != "slow-instruction"]


def advise(dwell, *command):
    dwell.record(*command, MILLISECONDS, flags=["-F", "3000"])
    return dwell.json("advise")["advice"]


@pytest.mark.parametrize("rule", SEEN_RULES)
def test_only_the_slow_program_gets_the_advice(dwell, folder, rule):
    path = ADVICE / f"{rule}.c"
    level = "-O0" if rule == "unoptimised" else "-O2"
    slow = compile_arm64(folder, path, cc=f"{GCC} -g {level}")
    check_first(advise(dwell, slow), rule, path, find_line(path, "advised")[0])
    mended = compile_arm64(folder, path, cc=f"{GCC} -g -O2 -fopenmp-simd -DMENDED")
    assert not {rule, "polling"} & {piece["rule"] for piece in advise(dwell, mended)}


COUNTING = """#include "rounds.h"
_Atomic long hits;
static void round_of_work(void) {
    for (int i = 0; i < 10000; i++)
        hits++;
}
COMPUTES(round_of_work)
"""


def test_an_outline_atomic_is_charged_to_its_line(dwell, folder):
    (folder / "counting.c").write_text(COUNTING)
    advice = advise(dwell, compile_arm64(folder, "counting.c", flags=f"-I{ADVICE}"))
    check_first(advice, "slow-instruction", folder / "counting.c", 5)
    assert len(advice) == 1 and re.search(r"out-of-line atomic.*\+lse", advice[0]["message"])


@pytest.mark.parametrize("case, flags", [
    ("dotting", ""), ("staring", ""), ("selecting", ""), ("spinning", ""), ("flagging", ""),
    ("flagging", "-mno-outline-atomics"), ("peeking", "-march=armv8.1-a"), ("quiet_kahan", "")])
def test_more_programs(dwell, folder, case, flags):
    path = MORE[case]
    program = compile_arm64(folder, path, cc=f"{GCC} -g -O3 {flags}", flags="-rdynamic -lm")
    found = [(piece["rule"], piece["line"]) for piece in advise(dwell, program, case)]
    if case.startswith("quiet_"):
        assert not found
    else:
        line, expected = find_line(path, rf"// {case} ([\w-]+)")
        assert found == [(expected[1], line)]
