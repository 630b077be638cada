"""The recorder is killed, stopped, or runs out of disk. The program must never notice."""
import contextlib
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from processes import is_left_alone, started, thread_statuses, wait_for_samples, wait_until
from strain_support import (ask, build_programs, children_of, full_only, read_answer,
                            send, sized)
from support import AS_USER, compile_program, require, require_root, run

MEMORY, COUNT = ["--memory"], ["--count", "counted_*"]
# The options, and whether to attach. The program has regions in every case.
WAYS = [(MEMORY + COUNT, False), (COUNT, True), ([], False), (MEMORY, False), (COUNT, False),
        ([], True)]


@pytest.fixture(scope="module")
def steady(module_folder):
    return build_programs(module_folder, "steady")


@contextlib.contextmanager
def recording(dwell, steady, flags, attach):
    """Yields the recorder, and the process whose pipes are the program's."""
    record = dwell.command("record", "-q", "-o", dwell.folder / "profile.dwell", *flags, user=True)
    (dwell.folder / "profile.dwell").unlink(missing_ok=True)
    if not attach:
        with started([*record, steady], cwd=steady.parent) as recorder:
            yield recorder, recorder
        return
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and scope.read_text() != "0\n":
        pytest.skip("Yama forbids attaching")
    with started([*AS_USER, steady], cwd=steady.parent) as program:
        # A signal from a terminal cannot stop a group whose parent is in another session.
        command = [*record, "-p", str(ask(program))]
        with subprocess.Popen(command, preexec_fn=os.setpgrp) as recorder:
            try:
                yield recorder, program
            finally:
                recorder.kill()


def has_ended(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return all(status["State"][0] in "ZX" for status in thread_statuses(pid))
    return True


def kill_once(dwell, steady, flags, attach, delay):
    """False if it came before the recording began: no command was started, or no header written."""
    with recording(dwell, steady, flags, attach) as (recorder, program):
        send(program, "everything")
        wait_until((dwell.folder / "profile.dwell").exists, "the recording begins")
        time.sleep(delay)
        children = children_of(recorder.pid)
        assert recorder.poll() is None
        recorder.kill()
        recorder.wait()
        answer = read_answer(program)
        assert answer is not None, "the program is held"
        if answer:
            assert ask(program, "everything") == int(answer) and is_left_alone(int(answer))
            program.stdin.close()
            assert read_answer(program) == ""
        assert program.stderr.read() == "" and (not attach or program.wait() == 0)
        wait_until(lambda: all(map(has_ended, children)), "the recorder's helpers have ended")
    if not answer or (attach and not (dwell.folder / "profile.dwell").stat().st_size):
        return False
    assert dwell.info()["ending"] in ("unfinished", "cut")
    dwell.run("report")
    return True


def test_the_recorder_is_killed_at_random_moments(dwell, steady, sampler):
    chance, kills, early = random.Random(sampler[1]), 0, 0
    while kills < sized(2, 200):
        flags, attach = WAYS[kills % len(WAYS)]
        # As often while it starts, when it does most to the program, as while it samples.
        delay = chance.uniform(0, chance.choice(sized([0.15], [0.03, 0.15, 0.5, 1.2])))
        try:
            counts = kill_once(dwell, steady, [*sampler, *flags], attach, delay)
        except AssertionError as error:
            raise AssertionError(f"kill {kills} after {delay:.3f} s, {flags} {attach=}") from error
        kills += counts
        early += not counts
        assert early < 20 + kills
    print(f"\n{sampler[1]}: {kills} kills, and {early} before the recording began")


@full_only
@pytest.mark.parametrize("seed", range(30))
def test_the_program_scribbles_on_what_it_shares(dwell, steady, seed):
    with recording(dwell, steady, MEMORY + COUNT, attach=False) as (recorder, program):
        ask(program)
        # Stopped, the recorder finds records unread as well as counters.
        if seed % 2:
            stop(recorder, signal.SIGSTOP)
            time.sleep(0.02)
        send(program, f"scribble {seed}")
        time.sleep(0.05)
        recorder.send_signal(signal.SIGCONT)
        # The program may crash of it, and its status is passed on.
        assert recorder.wait(60) >= 0
    assert dwell.info()["ending"] == "finished"
    for by in ("region", "call"):
        dwell.run("report", "--by", by)


def stop(recorder, number):
    recorder.send_signal(number)
    wait_until(lambda: all(status["State"][0] == "T" for status in thread_statuses(recorder.pid)),
               "the recorder stops")


def test_suspending_the_recorder_never_holds_the_program(dwell, steady, sampler):
    with recording(dwell, steady, [*sampler, "-F", "10000"], attach=True) as (recorder, program):
        wait_until(lambda: children_of(recorder.pid), "the recording begins")
        for _ in range(sized(10, 300)):
            pid = ask(program)
            stop(recorder, signal.SIGTSTP)
            assert is_left_alone(pid)
            recorder.send_signal(signal.SIGCONT)


@full_only
@pytest.mark.parametrize("flags", [[], MEMORY, COUNT], ids=["plain", "memory", "count"])
def test_a_long_stop_is_shown_as_lost(dwell, steady, sampler, flags):
    with recording(dwell, steady, [*sampler, *flags], attach=False) as (recorder, program):
        pid = ask(program)
        wait_for_samples(dwell)
        stop(recorder, signal.SIGSTOP)
        # SIGSTOP cannot be put off, so it may come while the ptrace sampler has a thread.
        while sampler[1] == "ptrace" and not is_left_alone(pid):
            recorder.send_signal(signal.SIGCONT)
            ask(program)
            stop(recorder, signal.SIGSTOP)
        began, longest = time.monotonic(), 0
        while (asked := time.monotonic()) < began + 10:
            ask(program)
            longest = max(longest, time.monotonic() - asked)
        recorder.send_signal(signal.SIGCONT)
        wait_for_samples(dwell, dwell.info()["samples"] + 500)
        program.stdin.close()
        assert recorder.wait(60) == 0
    info = dwell.info()
    threads = dwell.report("--by", "thread", "--state", "all")["rows"]
    print(f"\n{sampler[1]} {flags}: {info['lost_ns'] / 1e9:.1f} s lost of 30, longest answer "
          f"{longest:.2f} s", info["notes"])
    # The kernel's buffers hold the first moments, and the two workers' switches for longer.
    assert len(threads) == 3 and info["lost"] and info["lost_ns"] > 0.8 * 3 * 10e9
    assert longest < 1.5
    for thread in threads:
        assert thread["total"] == pytest.approx(info["duration_ns"], rel=0.03)


@full_only
@pytest.mark.parametrize("flags", [[], MEMORY + COUNT], ids=["plain", "hooked"])
@pytest.mark.parametrize("kilobytes", [4, 16, 64])
def test_the_disk_fills(dwell, folder, steady, sampler, flags, kilobytes):
    require_root()
    require("unshare")
    if run(["unshare", "--mount", "true"], status=None).returncode:
        pytest.skip("mount namespaces are not allowed")
    (folder / "disk").mkdir()
    script = (f'mount -t tmpfs -o size={kilobytes}k,mode=777 tmpfs {folder}/disk || exit; "$@"; '
              f'status=$?; cp {folder}/disk/profile.dwell {folder}; exit $status')
    record = dwell.command("record", "-q", "-o", folder / "disk/profile.dwell", *sampler, *flags,
                           steady, user=True)
    with started(["unshare", "--mount", "sh", "-c", script, "sh", *record],
                 cwd=steady.parent) as recorder:
        message = next(line for line in recorder.stderr if "runs on" in line)
        assert "No space left on device" in message
        assert is_left_alone(ask(recorder, "everything"))
        recorder.stdin.close()
        assert recorder.wait(60) == 125
    info = dwell.info()
    assert info["ending"] in ("unfinished", "cut") and (info["samples"] or kilobytes < 64)
    dwell.run("report")


@full_only
def test_every_short_stop_under_ptrace_is_shown_as_lost(dwell, folder):
    """At this frequency many of them come in the middle of a visit."""
    server = compile_program(folder, "hosts/server.c")
    command = dwell.command("record", "-q", "--sampler", "ptrace", "-F", 5000, server, user=True)
    with started(command, cwd=folder) as recorder:
        recorder.stdout.readline()
        for number in range(150):
            dwell.run("ctl", "-p", recorder.pid, "mark", f"stop {number}.", user=True)
            time.sleep(random.uniform(0.01, 0.05))
            stop(recorder, signal.SIGSTOP)
            time.sleep(0.4)
            recorder.send_signal(signal.SIGCONT)
        dwell.run("ctl", "-p", recorder.pid, "mark", "stop 150.", user=True)
        recorder.communicate("")
    for number in range(150):
        span = ["--from", f"stop {number}.", "--to", f"stop {number + 1}."]
        assert dwell.info(*span)["lost_ns"] >= 400e6, number
