"""dwell advise on recordings from the ARM64 guest."""
import pytest

from arm64_guest import GCC, compile_arm64
from test_advise import ADVICE, RULES, check_first, find_line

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
