"""Runs a workload alone or under a profiler, in the present folder, and says what each one cost."""
import contextlib
import os
import resource
import select
import signal
import struct
import subprocess
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from workloads import Workload

FREQUENCY_HZ = 1000
PROFILE = "profile.dwell"
PERF_DATA = "perf.data"
PROFILERS: dict[str, list[str]] = {
    "alone": [],
    "dwell": ["./dwell", "record", "-q", "-F", str(FREQUENCY_HZ), "-o", PROFILE, "--"],
    "ptrace": ["./dwell", "record", "-q", "-F", str(FREQUENCY_HZ), "-o", PROFILE,
               "--sampler", "ptrace", "--"],
    "paused": ["./dwell", "record", "-q", "-F", str(FREQUENCY_HZ), "-o", PROFILE, "--paused", "--"],
    # Some kernels refuse an ordinary user's event unless it leaves out the kernel's call chain.
    "perf": ["perf", "record", "-q", "-F", str(FREQUENCY_HZ), "--call-graph", "dwarf",
             "--all-user", "--user-callchains", "-o", PERF_DATA, "--"],
}
WATCH_SECONDS = 0.05
STEERING_GAP_SECONDS = 0.02


@dataclass
class Memory:
    """Peaks, as last seen. The kernel forgets a process's peak when it exits."""

    recorder_bytes: int = 0
    helper_bytes: int = 0
    helper_files: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Run:
    output: str
    seconds: float  # This and the next are the program's own.
    cpu_seconds: float
    recorder_cpu_seconds: float
    helper_cpu_seconds: float
    memory: Memory


def peak_bytes(process: Path) -> int:
    lines = (process / "status").read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM:"))


def watch_memory(pid: int, memory: Memory, done: threading.Event) -> None:
    recorder = Path(f"/proc/{pid}")
    while not done.wait(WATCH_SECONDS):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError):
            memory.recorder_bytes = max(memory.recorder_bytes, peak_bytes(recorder))
            for helper in children_of(pid):
                if (helper / "exe").samefile(recorder / "exe"):
                    memory.helper_bytes = max(memory.helper_bytes, peak_bytes(helper))
                    maps = (helper / "maps").read_text().splitlines()
                    memory.helper_files |= {m[m.index("/"):] for m in maps if "/" in m}


def own_cpu_seconds(pid: int) -> float:
    """Of all a process's threads but not its children. This is clock_getcpuclockid's clock."""
    return time.clock_gettime(~pid << 3 | 2)


@contextlib.contextmanager
def running(workload: Workload, prefix: list[str]) -> Iterator[int]:
    """Starts the workload after `prefix`, and gives the pid. On leaving, it must have gone well."""
    for name, text in workload.files.items():
        Path(name).write_text(text)
    with open("stdout", "w") as stdout, open("stderr", "w") as stderr:
        process = subprocess.Popen([*prefix, *workload.command], stdin=subprocess.DEVNULL,
                                   stdout=stdout, stderr=stderr, preexec_fn=os.setpgrp)
    try:
        yield process.pid
        process.wait()
    except BaseException:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        raise
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args,
                                            stderr=Path("stderr").read_text(errors="replace"))


def children_of(pid: int) -> list[Path]:
    pids = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [Path("/proc", child) for child in pids]


def wait_for_program(profiler_pid: int, name: str) -> None:
    """Returns when the profiler's child called `name` exits, or else when the profiler does."""
    while not os.waitid(os.P_PID, profiler_pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for child in children_of(profiler_pid):
                if (child / "comm").read_text().strip() == name:
                    with open(os.pidfd_open(int(child.name))) as exit_signal:
                        select.select([exit_signal], [], [])
                    return
        time.sleep(0.002)


def record(workload: Workload, profiler: str) -> float:
    """Records with nothing between the profiler and the program: after a fork and an exec, perf
    finishes fewer stacks. Returns the seconds from the program's exit to the profiler's."""
    with running(workload, PROFILERS[profiler]) as pid:
        if workload.client:
            workload.client()
        wait_for_program(pid, Path(workload.command[0]).name)
        exited = time.monotonic()
    return time.monotonic() - exited


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(workload: Workload, profiler: str) -> Run:
    memory, done, cpu_before = Memory(), threading.Event(), children_cpu_seconds()
    with running(workload, [*PROFILERS[profiler], "./timed", "times"]) as pid:
        threading.Thread(target=watch_memory, args=(pid, memory, done), daemon=True).start()
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        done.set()
        recorder_cpu = own_cpu_seconds(pid)
    seconds, cpu = map(float, Path("times").read_text().split())
    helper_cpu = max(0.0, children_cpu_seconds() - cpu_before - recorder_cpu - cpu)
    return Run(Path("stdout").read_text(errors="replace"), seconds, cpu, recorder_cpu, helper_cpu,
               memory)


def output_of(*command: str) -> str:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                          errors="replace", check=True).stdout


def steering_seconds(workload: Workload, times: int) -> list[float]:
    """From starting each `dwell ctl` to its exit, by when the recorder has done what it asked."""
    seconds = []
    with running(workload, PROFILERS["dwell"]) as pid:
        ctl = ["./dwell", "ctl", "-p", str(pid)]
        while subprocess.run([*ctl, "status"], capture_output=True).returncode:
            if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
                break
        for verb in ["pause", "resume"] * times:
            time.sleep(STEERING_GAP_SECONDS)
            start = time.monotonic()
            output_of(*ctl, verb)
            seconds.append(time.monotonic() - start)
    return seconds


def seconds_of(command: list[str], limit_seconds: float) -> float:
    """How long the command takes, or the limit if it has to be stopped there."""
    start = time.monotonic()
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                               stderr=subprocess.PIPE, text=True, preexec_fn=os.setpgrp)
    try:
        _, errors = process.communicate(timeout=limit_seconds)
    except subprocess.TimeoutExpired:
        return limit_seconds
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command, stderr=errors)
    return time.monotonic() - start


def debug_info_bytes(path: str) -> int:
    """The unpacked size of a 64-bit ELF file's DWARF sections. 0 for any other file."""
    compressed_flag, program_bits = 0x800, 1
    data = Path(path).read_bytes() if Path(path).is_file() else b""
    if not data.startswith(b"\x7fELF\x02"):
        return 0
    table, entry_size, count, names_index = struct.unpack_from("<Q10xHHH", data, 40)
    sections = [struct.unpack_from("<IIQ8xQQ", data, table + i * entry_size) for i in range(count)]
    return sum(struct.unpack_from("<8xQ", data, offset)[0] if flags & compressed_flag else size
               for name, kind, flags, offset, size in sections
               if kind == program_bits
               and data.startswith(b".debug_", sections[names_index][3] + name))
