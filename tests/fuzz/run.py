"""Runs the fuzz targets one after another, and says what each did. See docs/testing.md."""
import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
MOST_INPUT_BYTES = {"profile": 16384, "symbolize": 8192, "elf": 32768, "routes": 400, "names": 300,
                    "unwind": 1024}

# Real recordings bring machine code, named waits and the like, which the built-in seeds lack.
RECORDINGS = {
    "advice": ("advice/rescan.c", ["-d", "150ms"]),
    "memory": ("advice/allocation.c", ["-d", "100ms", "--memory"]),
    "contention": ("advice/contention.c", ["-d", "100ms"]),
    "io": ("advice/small-io.c", ["-d", "100ms"]),
    "polling": ("advice/polling.c", ["-d", "100ms"]),
    "calls": ("advice/tiny-callee.c", ["-d", "100ms", "--count", "main"]),
    "loop": ("advice/scalar-loop.c", ["-d", "100ms"]),
    "marks": ("marks.c", ["-d", "100ms"]),
}


def record_cases(dwell, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, (source, flags) in RECORDINGS.items():
        if (folder / f"{name}.dwell").exists():
            continue
        cases = ROOT / "tests" / "cases"
        subprocess.run(["cc", "-O2", "-g", "-pthread", f"-I{cases}", cases / source, "-lm", "-o",
                        folder / name], check=True)
        subprocess.run([dwell, "record", "-q", *flags, "-o", f"{name}.dwell", "timeout", "0.3",
                        f"./{name}"], cwd=folder, stdout=subprocess.DEVNULL)


def cpu_seconds(pid):
    """Of a process and the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def let_run(child, seconds):
    """Returns its status. libFuzzer's own limit is by the clock, and so is less under load."""
    while child.poll() is None:
        if cpu_seconds(child.pid) >= seconds:
            child.send_signal(signal.SIGUSR1)
        time.sleep(0.5)
    return child.returncode


def children_seconds():
    times = os.times()
    return times.children_user + times.children_system


def fuzz(program, target, folder, seconds):
    """Returns the row of the table, and whether the target held."""
    kept, log = folder / target, folder / f"{target}.log"
    kept.mkdir(exist_ok=True)
    for finding in (ROOT / "tests" / "fixtures" / "fuzz" / target).glob("*"):
        shutil.copy(finding, kept)
    environment = {"UBSAN_OPTIONS": "print_stacktrace=1",
                   "ASAN_OPTIONS": "allocator_may_return_null=1:quarantine_size_mb=32",
                   **os.environ, "DWELL_FUZZER": target, "DWELL_FUZZER_SEEDS": str(kept),
                   "DWELL_FUZZER_RECORDINGS": f"{folder}/recordings/*.dwell"}
    command = [program, "-timeout=30", "-print_final_stats=1",
               f"-max_len={MOST_INPUT_BYTES.get(target, 4096)}", f"-dict={HERE / 'words.txt'}",
               f"-artifact_prefix={folder}/{target}-", kept]
    before = children_seconds()
    with log.open("w") as output:
        child = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        status = let_run(child, seconds)
    text = log.read_text(errors="replace")
    runs = re.findall(r"number_of_executed_units: (\d+)", text) or [0]
    edges = re.findall(r" cov: (\d+)", text) or [0]
    minutes = (children_seconds() - before) / 60
    verdict = f"FAILED: see {log}" if status else "held"
    row = f"{target:12} {int(runs[-1]):>12,} {minutes:>12.1f} {edges[-1]:>7}  {verdict}"
    return row, not status


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help="the default is all")
    parser.add_argument("--seconds", type=int, default=180, help="of CPU time, for each target")
    arguments = parser.parse_args()
    program = ROOT / "build-fuzz" / "tests" / "fuzz" / "fuzzer"
    known = subprocess.check_output([program], text=True, env={}).split()
    for target in set(arguments.targets) - set(known):
        parser.error(f"there is no target {target}; they are {', '.join(known)}")
    folder = ROOT / "build-fuzz" / "found"
    record_cases(ROOT / "build" / "dwell", folder / "recordings")
    print(f"{'Target':12} {'Executions':>12} {'CPU minutes':>12} {'Edges':>7}", flush=True)
    all_held = True
    for target in arguments.targets or known:
        row, has_held = fuzz(program, target, folder, arguments.seconds)
        print(row, flush=True)
        all_held &= has_held
    return 0 if all_held else 1


if __name__ == "__main__":
    sys.exit(main())
