"""What the strain tests share. `make test` runs them briefly, and `make test-strain` in full."""
import contextlib
import os
import select
from dataclasses import dataclass
from pathlib import Path

from support import ROOT, compile_program

IS_FULL = bool(os.environ.get("DWELL_STRAIN"))


def sized(brief, full):
    return full if IS_FULL else brief


def full_only(test):
    test.__test__ = IS_FULL
    return test


def build_programs(folder, name):
    """Builds tests/cases/strain/NAME.c, and the plug-ins that it loads from `folder`."""
    for side in ("left", "right"):
        compile_program(folder, "strain/plugin.c", flags=f"-shared -fPIC -DNAME=in_{side}",
                        name=f"{side}.so")
    return compile_program(folder, f"strain/{name}.c", flags=f"-I{ROOT}/include -ldl")


def children_of(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return [int(word) for path in Path(f"/proc/{pid}/task").glob("*/children")
                for word in path.read_text().split()]
    return []


@dataclass
class Footprint:
    """Of a recorder and its naming helper together. Memory leaves out mapped files and rings."""

    megabytes: float = 0
    descriptors: int = 0


def footprint(recorder):
    total = Footprint()
    for pid in (recorder, *children_of(recorder)):
        with contextlib.suppress(OSError, KeyError):
            if os.readlink(f"/proc/{pid}/exe") != os.readlink(f"/proc/{recorder}/exe"):
                continue
            lines = Path(f"/proc/{pid}/status").read_text().splitlines()
            status = dict(line.split(":", 1) for line in lines)
            total.megabytes += int(status["RssAnon"].split()[0]) / 1024
            total.descriptors += len(os.listdir(f"/proc/{pid}/fd"))
    return total


def read_answer(process, seconds=30):
    """The next line that the process writes, "" at the end, or None if it takes too long."""
    is_ready = select.select([process.stdout], [], [], seconds)[0]
    return process.stdout.readline() if is_ready else None


def send(process, line):
    os.write(process.stdin.fileno(), f"{line}\n".encode())


def ask(process, line="lap"):
    """Has steady.c show that it is running, and returns its pid."""
    send(process, line)
    answer = read_answer(process)
    assert answer, "the program is held" if answer is None else "the program has ended"
    return int(answer)
