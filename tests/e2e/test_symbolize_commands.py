"""dwell symbolize and --symbols on whole recordings and imports, and what a failure leaves."""
import os
import resource
import shutil
import signal
import subprocess

import pytest

from names_support import build_id, sections, symbol_addresses
from scheme_support import build_scheme
from support import ROOT, compile_text, require, run

PROGRAM = r"""
#include "dwell.h"
#include <pthread.h>
#include <time.h>
pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
volatile unsigned long sink;
static inline void step(long i) { sink += i * i; }
__attribute__((noinline)) void spin(long count) {
    DWELL_MARK(LOOP);
    for (long i = 0; i < count; i++) step(i);
}
int main(void) {
    DWELL_REGION("work");
    while (clock() < CLOCKS_PER_SEC / 10) spin(1000000);
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec += 100000000) / 1000000000;
    until.tv_nsec %= 1000000000;
    pthread_mutex_lock(&gate);
    pthread_mutex_timedlock(&gate, &until);
}
"""
FLAGS = f"-I{ROOT / 'include'}"


def build(folder, flags=""):
    """Leaves the stripped program in `folder`, and the other in symbols/."""
    (folder / "symbols").mkdir()
    built = compile_text(folder, "work.c", PROGRAM, flags=f"{FLAGS} {flags}", name="symbols/full")
    run(["strip", built, "-o", folder / "work"])
    return built


@pytest.fixture(scope="module")
def recorded(module_dwell, module_folder):
    build(module_folder)
    module_dwell.record("./work", flags=["--repeat", "2"])
    (module_folder / "work").unlink()
    return module_folder


@pytest.fixture
def profile(folder, recorded):
    (folder / "symbols").symlink_to(recorded / "symbols")
    shutil.copy(recorded / "profile.dwell", folder)
    return folder / "profile.dwell"


def functions(dwell, *arguments):
    return {row["name"] for row in dwell.report(*arguments, "--by", "function")["rows"]}


@pytest.mark.parametrize("kind", ["binary", "debug file"])
def test_a_recording_gains_names_and_keeps_the_rest(dwell, folder, profile, kind):
    def the_rest():
        info = dwell.info()
        return [{key: info[key] for key in ("command", "duration_ns", "samples", "finished")},
                *(dwell.report("--by", by, "--state", "all") for by in ("thread", "module")),
                dwell.report("--region", "work")["total"]]

    before, marked = the_rest(), dwell.report("--region", "LOOP")["total"]
    assert "--symbols" in dwell.run("report").stdout and before[-1] and marked
    symbols = "symbols"
    if kind == "debug file":
        run(["objcopy", "--only-keep-debug", folder / "symbols/full", folder / (symbols := "x")])
    profile.chmod(0o640)
    dwell.run("symbolize", profile, "--symbols", symbols)
    assert the_rest() == before and profile.stat().st_mode & 0o777 == 0o640
    assert {"main", "spin", "step", "M.LOOP"} <= functions(dwell)
    assert dwell.report("--region", "LOOP")["total"] == pytest.approx(marked, rel=0.05)
    assert "--symbols" not in dwell.run("report").stdout
    assert "lock gate" in {row["name"] for row in dwell.report("--by", "wait")["rows"]}
    listing = dwell.run("source", "spin", "--asm").stdout
    assert "sink += i * i" in listing and "imul" in listing
    named = dwell.report()
    assert "no new names" in dwell.run("symbolize", "--symbols", symbols).stderr
    assert dwell.report() == named


def test_reading_commands_take_symbols_and_leave_the_file_alone(dwell, folder, profile):
    content = profile.read_bytes()
    piped = dwell.run("symbolize", "-", "--symbols", "symbols", "-o", "-", input=content,
                      text=False)
    (folder / "named.dwell").write_bytes(piped.stdout)
    for command in ("report", "advise"):
        assert dwell.json(command, "--symbols", "symbols") == dwell.json(command, "named.dwell")
    dwell.run("merge", profile, "named.dwell", "--symbols", "symbols", "-o", "merged.dwell")
    assert functions(dwell, "merged.dwell") == functions(dwell, "named.dwell")
    rows = dwell.json("diff", profile, "named.dwell", "--symbols", "symbols")["rows"]
    assert rows and all(row["before"] == row["after"] for row in rows)
    assert profile.read_bytes() == content


def test_a_failure_loses_nothing(dwell, folder, profile):
    def limit_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    def refused(*arguments, **options):
        content, names = profile.read_bytes(), set(os.listdir(folder))
        done = dwell.run("symbolize", *arguments, status=1, **options)
        assert profile.read_bytes() == content and set(os.listdir(folder)) == names
        return done.stderr

    whole = profile.read_bytes()
    assert "'typo': No such file" in refused("--symbols", "typo")
    assert "'typo'" in dwell.run("report", "--symbols", "typo", status=1).stderr
    assert "'typo'" in dwell.run("record", "--symbols", "typo", "true", status=2).stderr
    assert "ulimit -f" in refused("--symbols", "symbols", preexec_fn=limit_size)
    profile.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    assert "damaged" in refused("--symbols", "symbols")
    assert "damaged" in dwell.run("report", "--symbols", "symbols").stderr
    profile.write_text("main;work 3\n")
    assert "-o FILE" in refused("--symbols", "symbols")
    profile.write_bytes(whole[:9])
    assert "cut short" in refused("--symbols", "symbols")

    profile.write_bytes(whole[:-1])
    assert "cut short" in dwell.run("symbolize", "--symbols", "symbols").stderr
    assert "spin" in functions(dwell) and not dwell.info()["finished"]


def test_a_file_that_is_being_recorded_is_not_replaced(dwell, folder):
    with subprocess.Popen(dwell.command("record", "-q", "--", "sh", "-c", "echo; read x"),
                          cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        assert "still recording" in dwell.run("symbolize", status=1).stderr


def field(number, value):
    """One field of a protobuf message."""
    def varint(rest):
        return bytes([rest]) if rest < 128 else bytes([rest & 127 | 128]) + varint(rest >> 7)

    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


@pytest.mark.thorough
def test_an_unnamed_pprof_file(dwell, folder):
    built = build(folder, "-no-pie")
    address, offset, size = sections(built)[".text"]
    mapping = [1, address, address + size, offset, 3, 4]
    texts = ["", "samples", "count", "/device/work", build_id(built)]
    (folder / "cpu.pb").write_bytes(b"".join([
        field(1, field(1, 1) + field(2, 2)), field(2, field(1, 1) + field(2, 5)) * 9,
        field(3, b"".join(field(at, value) for at, value in enumerate(mapping, 1))),
        field(4, field(1, 1) + field(2, 1) + field(3, symbol_addresses(built)["spin"] + 1)),
        *(field(6, text.encode()) for text in texts)]))
    assert "spin" in functions(dwell, "cpu.pb", "--symbols", "symbols")
    assert "imul" in dwell.run("source", "cpu.pb", "spin", "--asm", "--symbols", "symbols").stdout
    run(["objcopy", "--only-keep-debug", built, folder / "x"])
    assert "the binary is needed" in dwell.run("report", "cpu.pb", "--symbols", "x").stderr


@pytest.mark.thorough
def test_perf_data_is_unwound_with_the_binary_from_the_folder(dwell, folder, perf, monkeypatch):
    require("perf")
    monkeypatch.setenv("HOME", str(folder))
    build(folder)
    run(["perf", "record", "-qN", "--buildid-mmap", "-e", "cpu-clock:u", "-F", "500", "-o",
         "perf.data", "--call-graph", "dwarf,2048", "--user-callchains", "./work"], cwd=folder)
    (folder / "work").unlink()
    assert "spin" not in functions(dwell, "perf.data")
    dwell.run("symbolize", "perf.data", "--symbols", "symbols", "-o", "profile.dwell")
    assert any("main" in stack and "step" in stack for stack in dwell.folded())


@pytest.mark.thorough
def test_scheme_lines(dwell, folder):
    built = build_scheme(folder, "mesh")
    (folder / "symbols").mkdir()
    shutil.copy(built, folder / "symbols")
    run(["strip", built])
    dwell.record(built)
    before = functions(dwell)
    dwell.run("merge", "profile.dwell", "-o", "merged.dwell")
    for name in ("profile.dwell", "merged.dwell"):
        dwell.run("symbolize", name, "--symbols", "symbols")
        rows = dwell.report(name)["rows"]
        named = {row["name"] for row in rows if row["line"] and row["file"].endswith(".scm")}
        assert len(named & before) >= 2
