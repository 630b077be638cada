"""Judges the stacks of the profile and the perf.data in the present folder."""
import json
import re
import subprocess
import sys
from dataclasses import dataclass

from measure import PERF_DATA, PROFILE, output_of

# Where glibc starts a process or a thread. A stripped program's _start has no name, so the frame
# after it counts too.
ROOT = re.compile(r"_start|_dl_start(_user)?|(__GI_)?_*clone3?|__libc_start_main(_impl|@.*)?")
# Whole stacks of one frame, for time that has no stack.
NO_STACK = re.compile(r"\[[a-z ]+\]")


@dataclass(frozen=True)
class Stacks:
    samples: int
    whole_percent: float
    lost: int
    sample_bytes: int
    seconds: float


def reaches_root(names_from_root: list[str]) -> bool:
    return any(ROOT.fullmatch(name) for name in names_from_root[:2])


def dwell_stacks() -> Stacks:
    info = json.loads(output_of("./dwell", "info", PROFILE, "--format", "json"))
    whole = info["samples"] - info["incomplete"]
    return Stacks(info["samples"], 100 * whole / info["samples"], info["lost"],
                  info["sample_bytes"], info["duration_ns"] / 1e9)


def perf_stacks() -> tuple[int, float]:
    """The samples, and the percentage of them that are whole."""
    script = output_of("perf", "script", "-i", PERF_DATA, "--no-inline", "-F", "tid,ip,sym")
    stacks: list[list[str]] = []
    for line in script.splitlines():
        if line.startswith("\t"):
            stacks[-1].append(line.split(maxsplit=1)[-1])
        elif line.strip():
            stacks.append([])
    return len(stacks), 100 * sum(reaches_root(stack[::-1]) for stack in stacks) / len(stacks)


def false_roots() -> int:
    """Counts the stacks that dwell calls whole but that start elsewhere than a thread does."""
    folded = output_of("./dwell", "export", PROFILE, "--format", "folded", "--state", "all")
    stacks = (line.rpartition(" ")[0].split(";") for line in folded.splitlines())
    false = [stack for stack in stacks if not reaches_root(stack) and not NO_STACK.match(stack[0])]
    for stack in false[:5]:
        print("  false root:", ";".join(stack[:4]), file=sys.stderr)
    return len(false)


def impossible_callers() -> int:
    """Counts the samples that hold a call which the machine code rules out, and prints those."""
    counts = subprocess.run(["./callers", PROFILE], stdout=subprocess.PIPE, text=True, check=True)
    return int(counts.stdout.split()[1])
