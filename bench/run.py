"""Measures dwell beside perf, and prints each figure with its target.

Figures are medians of the rounds, with the lowest and highest in brackets. The exit status is 1 if
a target was missed or something could not be measured. Run it on a quiet machine.
"""
import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import page
import unwinding
from measure import PROFILERS
from parts import plan
from rounds import Round
from table import Table

BUILD = Path(os.environ.get("DWELL_BUILD", Path(__file__).resolve().parents[1] / "build"))
PROGRAMS = ["dwell", "bench/callers", "bench/counted",
            "bench/large_profile", "bench/region_cost",
            "bench/spin", "bench/stall", "bench/timed", "bench/unwind_cost"]
ORDINARY_USER = 65534


def parse_arguments() -> argparse.Namespace:
    parts = plan(1)
    programs = {workload.name for _, workloads in parts.values() for workload in workloads}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--programs", nargs="+", choices=sorted(programs), default=programs)
    parser.add_argument("--rounds", type=int, default=5, help="5 by default")
    parser.add_argument("--scale", type=float, default=1, help="of the work in each run")
    parser.add_argument("--no-perf", action="store_true", help="leave perf's column empty")
    parser.add_argument("--report-limit", type=float, default=60, metavar="SECONDS",
                        help="when to stop waiting for a report; 60 by default")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or arguments.scale <= 0:
        parser.error("--rounds and --scale must be above 0")
    return arguments


def move_into(folder: str) -> None:
    """Brings the programs along, since an ordinary user may be unable to read the checkout."""
    for program in PROGRAMS:
        os.chmod(shutil.copy(BUILD / program, folder), 0o755)
    page.copy_tools(folder)
    unwinding.copy_tools(folder)
    os.chdir(folder)
    if os.geteuid() == 0:
        os.chown(folder, ORDINARY_USER, ORDINARY_USER)
        os.setgroups([])
        os.setgid(ORDINARY_USER)
        os.setuid(ORDINARY_USER)
    # perf keeps copies of binaries under HOME. rustup's rustc must still find its toolchain.
    os.environ.setdefault("RUSTUP_HOME", str(Path.home() / ".rustup"))
    os.environ.update(HOME=folder, TMPDIR=folder, DWELL_CONFIG="")
    os.environ.pop("DEBUGINFOD_URLS", None)


def perf_works() -> bool:
    if not shutil.which("perf"):
        return False
    return not subprocess.run([*PROFILERS["perf"], "true"], capture_output=True).returncode


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return (f"{os.cpu_count()} x {models[0] if models else platform.machine()}, "
            f"Linux {platform.release()}, load {os.getloadavg()[0]:.1f} at the start")


def run_parts(arguments: argparse.Namespace, table: Table) -> bool:
    """Returns whether everything that was asked for was measured."""
    complete = True
    with_perf = not arguments.no_perf and perf_works()
    if not with_perf and not arguments.no_perf:
        table.notes.append("perf is missing or may not be used here; see dwell doctor.")
        complete = False
    for part in arguments.parts:
        step, workloads = plan(arguments.scale)[part]
        for workload in (each for each in workloads if each.name in arguments.programs):
            print(f"{part}: {workload.name}", file=sys.stderr)
            try:
                for number in range(arguments.rounds):
                    step(Round(number, table, with_perf, arguments.report_limit), workload)
            except (subprocess.CalledProcessError, OSError) as error:
                cause = " ".join(f"{error} {getattr(error, 'stderr', None) or ''}".split())[:600]
                table.notes.append(f"FAILED: {part} of {workload.name}: {cause}")
                complete = False
    return complete


def main() -> int:
    arguments, table = parse_arguments(), Table()
    table.notes.append(f"Rounds: {arguments.rounds}, at scale {arguments.scale:g}, as an ordinary "
                       f"user. {describe_machine()}.")
    with tempfile.TemporaryDirectory(prefix="dwell-bench-") as folder:
        move_into(folder)
        complete = run_parts(arguments, table)
    print(table.render())
    return 0 if complete and table.all_met() else 1


if __name__ == "__main__":
    sys.exit(main())
