"""What the end-to-end tests share: running dwell, compiling programs, and skipping with a reason.

Tests take the `dwell` and `folder` fixtures of conftest.py, and import the rest from here.
"""
import functools
import json
import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DWELL_BUILD", ROOT / "build")).resolve()
CASES = ROOT / "tests" / "cases"
FIXTURES = ROOT / "tests" / "fixtures"
IS_ROOT = os.geteuid() == 0
# Put before a command. It is empty for whoever is an ordinary user already.
AS_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if IS_ROOT else []
TIMEOUT_SECONDS = 120


def thorough(*values):
    """Parameters that only `make test-thorough` runs."""
    return [pytest.param(value, marks=pytest.mark.thorough) for value in values]


def require(*programs):
    """Skips the test unless all the programs are on PATH."""
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def require_root():
    if not IS_ROOT:
        pytest.skip("needs root")


def require_lost_counts():
    if int(os.uname().release.partition(".")[0]) < 6:
        pytest.skip("before Linux 6.0, a loss is told only if a record follows it")


def tool(name):
    """The program that was built from tests/tools/NAME.c."""
    path = BUILD / "tests" / name
    assert path.exists(), f"{path} is not built; run make test"
    return path


def run(command, *, status=0, **options):
    """Runs a command, capturing its output as text, and checks its exit status unless that is None.

    The options are those of subprocess.run.
    """
    words = [os.fspath(word) if isinstance(word, (os.PathLike, bytes)) else str(word)
             for word in command]
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": TIMEOUT_SECONDS}
    if "input" not in options:
        defaults["stdin"] = subprocess.DEVNULL
    if options.get("text", True):
        defaults.update(encoding="utf-8", errors="surrogateescape")
    done = subprocess.run(words, **{**defaults, **options})
    assert status in (None, done.returncode), (
        f"{words} ended with {done.returncode}, not {status}:\n{done.stderr}")
    return done


# The kernel's headers, which only gcc-multilib would link into /usr/include.
M32_HEADERS = ["-idirafter", "/usr/include/x86_64-linux-gnu"]


def compile_program(folder, *sources, cc="gcc -O2 -g", flags="", name=None):
    """Builds the sources into `folder`, and returns the program. Skips without the compiler.

    A relative source is looked for in `folder`, then in tests/cases. `flags` come after the
    sources, where libraries belong.
    """
    compiler = shlex.split(cc) + (M32_HEADERS if "-m32" in f"{cc} {flags}" else [])
    require(compiler[0])
    paths = [folder / source if (folder / source).exists() else CASES / source
             for source in sources]
    program = folder / (name or paths[0].stem)
    run([*compiler, "-pthread", f"-I{CASES}", *paths, "-o", program, *shlex.split(flags)],
        cwd=folder)
    return program


def compile_text(folder, file_name, text, **options):
    """Writes `text` to a source file in `folder`, and builds it as compile_program does."""
    (folder / file_name).write_text(text)
    return compile_program(folder, file_name, **options)


@functools.lru_cache(maxsize=None)
def no_perf_program(folder):
    return compile_program(folder, "no_perf.c", cc="cc")


@dataclass
class Dwell:
    """Runs dwell in one test's folder.

    Each method takes `user=True` to run as an ordinary user, `no_perf=True` to have
    perf_event_open refused, and the options of `run`.
    """

    path: Path
    folder: Path

    def command(self, *arguments, user=False, no_perf=False):
        """The words that run dwell, for a test that starts it by itself."""
        prefix = AS_USER if user else []
        if no_perf:
            prefix = [*prefix, no_perf_program(self.path.parent)]
        return [*prefix, self.path, *arguments]

    def run(self, *arguments, user=False, no_perf=False, **options):
        return run(self.command(*arguments, user=user, no_perf=no_perf),
                   **{"cwd": self.folder, **options})

    def record(self, *command, flags=(), **options):
        """Records a command to profile.dwell, which the reading commands open by default."""
        return self.run("record", "-q", *flags, "--", *command, **options)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--format", "json", **options).stdout)

    def report(self, *arguments, **options):
        return self.json("report", *arguments, **options)

    def info(self, *arguments, **options):
        return self.json("info", *arguments, **options)

    def folded(self, *arguments, **options):
        """Maps each stack, a tuple of function names from the root, to its microseconds."""
        text = self.run("export", *arguments, "--format", "folded", **options).stdout
        lines = (line.rpartition(" ") for line in text.splitlines())
        return {tuple(stack.split(";")): int(weight) for stack, _, weight in lines}
