"""Steering a recording: dwell ctl, --paused, --delay and -d."""
import contextlib
import json
import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from processes import is_left_alone, started, wait_for_samples, wait_until
from support import AS_USER, Dwell, compile_program, require_root, run

PHASES = {"one", "two", "three"}
OWN_STATUS = 7


@pytest.fixture(scope="module")
def steered(module_folder):
    return compile_program(module_folder, "steered.c")


def order(process, text):
    """Returns the program's pid once it has done what the text says."""
    print(text, file=process.stdin, flush=True)
    return int(process.stdout.readline())


@dataclass
class Recording:
    dwell: Dwell
    process: subprocess.Popen

    def ctl(self, *words, **options):
        return self.dwell.run("ctl", "-p", self.process.pid, *words, **{"user": True, **options})

    def status(self):
        return json.loads(self.ctl("status", "--format", "json").stdout)

    def order(self, text):
        return order(self.process, text)

    def end(self):
        errors = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == OWN_STATUS, errors


@contextlib.contextmanager
def recording(dwell, *arguments):
    with started(dwell.command("record", "-q", *arguments, user=True), cwd=dwell.folder) as process:
        made = Recording(dwell, process)
        wait_until(lambda: not made.ctl("status", status=None).returncode, "the recorder answers")
        yield made


def phases(dwell, *selectors):
    rows = dwell.report("--by", "function", "--state", "all", *selectors)["rows"]
    return {row["name"] for row in rows} & PHASES


def threads_in(dwell, function, state):
    return len(dwell.report("--by", "thread", "--focus", function, "--state", state)["rows"])


def test_a_paused_phase_leaves_no_sample(dwell, steered, sampler):
    with recording(dwell, *sampler, steered) as made:
        made.order("ready")
        made.ctl("mark", "alive")
        made.order("one")
        made.ctl("pause")
        before = made.status()
        made.order("two")
        after = made.status()
        made.ctl("resume")
        made.order("three")
        made.ctl("mark", "still alive")
        made.end()
    assert after["state"] == "paused" and after["elapsed_ns"] > before["elapsed_ns"]
    assert (after["samples"], after["sampled_ns"]) == (before["samples"], before["sampled_ns"])
    assert phases(dwell) == {"one", "three"}
    assert "parts of runs" in dwell.run("diff", "profile.dwell", "profile.dwell").stdout
    info = dwell.info()
    first, second = info["windows"]
    assert second["start_ns"] - first["end_ns"] >= 260e6
    assert info["sampled_ns"] == sum(each["end_ns"] - each["start_ns"] for each in (first, second))
    # The recording begins before the program does and ends after it, by a while on a busy host.
    life = ["--from", "alive", "--to", "still alive"]
    assert dwell.report("--state", "all", *life)["total"] == pytest.approx(
        dwell.info(*life)["sampled_ns"], rel=0.05)


def test_what_starts_during_a_pause_is_sampled_after_it(dwell, steered, sampler):
    with recording(dwell, *sampler, "--paused", steered) as made:
        made.order("helpers")
        made.order("one")
        made.ctl("resume")
        made.order("two")
        made.ctl("pause")
        made.order("three")
        made.end()
    assert phases(dwell) == {"two"}
    assert threads_in(dwell, "two", "running") == threads_in(dwell, "two", "blocked") == 3


def test_an_attached_process_is_paused_and_let_go(dwell, steered, sampler):
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    if yama.exists() and int(yama.read_text()):
        pytest.skip("Yama keeps an ordinary user from attaching")
    with started([*AS_USER, steered]) as program:
        pid = order(program, "ready")
        with recording(dwell, *sampler, "-p", pid) as made:
            order(program, "one")
            dwell.run("ctl", "pause", "-p", pid, user=True)
            order(program, "helpers")
            order(program, "two")
            made.ctl("resume")
            order(program, "three")
            made.ctl("stop")
            assert made.process.wait(60) == 0
        assert is_left_alone(pid) and order(program, "ready") == pid
    assert phases(dwell) == {"one", "three"}
    assert threads_in(dwell, "three", "running") == 3


def test_a_recording_that_is_never_resumed_says_so(dwell, steered, sampler):
    done = dwell.run("record", *sampler, "--paused", steered, input="one\n", status=OWN_STATUS)
    assert "paused for the whole run" in " ".join(done.stderr.split())
    assert (dwell.info()["samples"], dwell.info()["total_ns"]) == (0, 0)


def test_marks_divide_the_recording(dwell, steered):
    with recording(dwell, steered) as made:
        made.order("one")
        made.ctl("mark", "level", "2")
        made.order("two")
        made.ctl("mark", "end")
        made.order("three")
        made.end()
    assert [mark["text"] for mark in dwell.info()["marks"]] == ["level 2", "end"]
    assert phases(dwell, "--from", "level 2", "--to", "end") == {"two"}
    assert "three" not in phases(dwell, "--to", "end")
    assert "one" not in phases(dwell, "--from", "end")


def test_after_a_dump_the_file_is_complete_with_names(dwell, steered, sampler):
    with recording(dwell, *sampler, steered) as made:
        made.order("one")
        before = made.status()
        made.ctl("dump")
        os.kill(made.process.pid, signal.SIGKILL)
    info = dwell.info()
    assert not info["finished"] and info["samples"] >= before["samples"]
    assert info["total_ns"] >= 0.95 * before["sampled_ns"]
    assert threads_in(dwell, "one", "running") == threads_in(dwell, "one", "blocked") == 1
    assert "PHASE(one)" in dwell.run("source", "one").stdout and info["sources"]
    assert info["dumped_ns"] >= before["elapsed_ns"]
    done = dwell.run("report")
    assert "unfinished" not in done.stdout + done.stderr and "dumped while recording" in done.stdout


def test_a_report_warns_only_of_what_follows_a_dump(dwell, steered):
    with recording(dwell, steered) as made:
        made.order("one")
        made.ctl("pause")
        made.ctl("dump")
        assert dwell.run("report").stderr == ""
        made.ctl("resume")
        wait_until(lambda: "complete up to its dump at" in dwell.run("report").stderr, "it goes on")
        made.end()
    assert dwell.run("report").stderr == ""


def test_stop_finishes_the_file_and_the_program_runs_on(dwell, steered, sampler):
    with recording(dwell, *sampler, steered) as made:
        pid = made.order("one")
        made.ctl("stop")
        assert dwell.info()["finished"] and is_left_alone(pid)
        made.order("two")
        assert "no recording of yours" in made.ctl("status", status=1).stderr
        made.end()
    assert phases(dwell) == {"one"}


def test_each_of_several_recordings_is_found_by_its_pids(dwell, steered, folder):
    with recording(dwell, "-o", "a", steered) as a, recording(dwell, "-o", "b", steered) as b:
        pid = b.order("helpers")
        child = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        for each in (b.process.pid, pid, child):
            status = dwell.json("ctl", "status", "-p", each, user=True)
            assert (status["recorder_pid"], status["program_pid"], status["file"]) == (
                b.process.pid, pid, str(folder / "b"))
        dwell.run("ctl", "pause", "-p", pid, user=True)
        assert (a.status()["state"], b.status()["state"]) == ("recording", "paused")


def isolated(dwell, script, user=True):
    """Runs a script in a network namespace of its own, where there are no other recordings."""
    prefix = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-current-user"])]
    if run([*prefix, "true"], status=None).returncode:
        pytest.skip("cannot make a network namespace, to keep off other recordings")
    with started([*prefix, *(AS_USER if user else []), "sh", "-c", script], cwd=dwell.folder,
                 env={**os.environ, "PATH": f"{dwell.path.parent}:{os.environ['PATH']}"}) as shell:
        return shell.communicate(timeout=60)


def test_no_pid_is_needed_for_one_recording(dwell):
    assert "no recording running" in isolated(dwell, "dwell ctl pause")[1]
    isolated(dwell, "dwell record -q dwell ctl mark alone")
    assert dwell.info()["marks"][0]["text"] == "alone"


def test_several_recordings_are_listed_and_none_is_guessed(dwell):
    output, errors = isolated(dwell, """
        mkfifo over
        dwell record -q -o a cat over &
        until dwell ctl status > /dev/null; do sleep 0.01; done
        dwell record -q -o b sh -c 'dwell ctl pause; dwell ctl status'
        : > over; wait""")
    assert "there are 2 recordings; choose one with -p" in errors
    assert [line.partition(":")[0] for line in output.splitlines()] == ["recording"] * 2


def test_root_steers_another_users_recording_only_by_pid_or_through_sudo(dwell):
    require_root()
    output, errors = isolated(dwell, f"""
        mkfifo over
        {" ".join(AS_USER)} dwell record -q cat over &
        until dwell ctl status > /dev/null 2>&1; do sleep 0.01; done
        dwell ctl pause; dwell ctl status
        SUDO_UID=65534 dwell ctl pause; dwell ctl status
        : > over; wait""", user=False)
    assert "you have no recording running" in errors
    assert [line.partition(":")[0] for line in output.splitlines()] == ["recording", "paused"]


def test_a_suspended_recorder_is_reported(dwell, steered):
    with recording(dwell, steered) as made:
        os.kill(made.process.pid, signal.SIGSTOP)
        assert "may be suspended" in made.ctl("pause", status=1).stderr
        os.kill(made.process.pid, signal.SIGCONT)
        assert made.status()["state"] == "recording"


def test_only_the_user_and_root_can_steer(dwell, steered):
    require_root()
    stranger = ["setpriv", "--reuid=65533", "--regid=65533", "--clear-groups", dwell.path, "ctl"]
    with recording(dwell, steered) as made:
        for verb in ("status", "pause", "stop"):
            done = run([*stranger, verb, "-p", made.process.pid], status=1)
            assert "belongs to another user" in done.stderr and not done.stdout
        assert made.status()["state"] == "recording"
        made.ctl("pause", user=False)
        assert made.status()["state"] == "paused"


def test_under_sudo_the_file_and_the_steering_are_the_users(dwell, steered, folder):
    require_root()
    environment = {**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65533"}
    with started(dwell.command("record", "-q", steered), cwd=folder, env=environment) as process:
        made = Recording(dwell, process)
        made.order("one")
        made.ctl("stop")
        made.end()
    status = (folder / "profile.dwell").stat()
    assert (status.st_uid, status.st_gid) == (65534, 65533)
    assert dwell.report(user=True)["total"]


def test_delay_and_duration_choose_a_window(dwell, steered, sampler):
    flags = [*sampler, "--delay", "300ms", "-d", "200ms"]
    with started(dwell.command("record", "-q", *flags, steered, user=True),
                 cwd=dwell.folder) as process:
        made = Recording(dwell, process)
        wait_for_samples(dwell, 0)
        wait_until(lambda: dwell.info()["finished"], "the recording ends")
        wait_until(lambda: made.ctl("status", status=None).returncode, "it answers no more")
        made.order("one")
        made.end()
    info = dwell.info()
    (window,) = info["windows"]
    assert info["finished"] and window["start_ns"] >= 300e6 and info["sampled_ns"] >= 200e6
    assert info["total_ns"] == pytest.approx(info["sampled_ns"], rel=0.05) and not phases(dwell)


def test_a_pause_does_not_use_up_the_duration(dwell, steered):
    with recording(dwell, "--paused", "-d", "50ms", steered) as made:
        made.order("one")
        assert made.status()["state"] == "paused"
        made.ctl("resume")
        wait_until(lambda: made.ctl("status", status=None).returncode, "the recording ends")
        made.end()
    assert dwell.info()["sampled_ns"] >= 50e6


def test_repeats_can_be_stopped_while_a_run_outlasts_its_duration(dwell, steered):
    with recording(dwell, "--repeat", "3", "-d", "10ms", steered) as made:
        made.order("one")
        assert made.status()["state"] == "paused"
        for words in (["resume"], ["mark", "late"], ["dump"], ["stop"]):
            made.ctl(*words)
        assert dwell.info()["finished"] and dwell.info()["runs"] == 1
        made.end()


@pytest.mark.parametrize("words, message", [
    (["halt"], "is not one of"), (["mark"], "needs a text"), (["pause", "12"], "takes no text"),
    (["mark", "x" * 1001], "at most 1000 bytes")])
def test_a_bad_request_is_explained(dwell, words, message):
    assert message in dwell.run("ctl", "-p", os.getpid(), *words, status=2).stderr
