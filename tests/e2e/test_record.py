"""dwell record keeps out of the program's way, and leaves a readable profile whatever happens."""
import os
import pty
import resource
import signal
import subprocess
import time

import pytest

from processes import is_left_alone, started, thread_statuses, wait_for_samples, wait_until
from support import compile_program, compile_text, run


def functions(dwell, *arguments):
    return {row["name"]: row for row in dwell.report("--by", "function", *arguments)["rows"]}


@pytest.fixture
def server(folder):
    return compile_program(folder, "hosts/server.c")


def test_input_output_and_status_are_the_programs(dwell, sampler):
    done = dwell.record("sh", "-c", "cat; echo oops >&2; exit 7", flags=sampler, input="text",
                        status=7)
    assert (done.stdout, done.stderr) == ("text", "oops\n")
    assert dwell.info()["finished"]


def test_the_program_inherits_nothing_from_the_recorder(dwell, folder, sampler):
    script = ("grep -E '^(Sig(Blk|Ign)|Umask)' /proc/self/status; cat /proc/self/limits "
              "/proc/self/timerslack_ns; ls /proc/self/fd; env | grep -v ^_= | sort")

    def unusual_settings():
        resource.setrlimit(resource.RLIMIT_NOFILE, (512, 2048))
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    bare = run(["bash", "-c", script], cwd=folder, preexec_fn=unusual_settings)
    recorded = dwell.record("bash", "-c", script, flags=sampler, preexec_fn=unusual_settings)
    assert recorded.stdout == bare.stdout


def test_the_status_survives_an_ignored_sigchld(dwell):
    dwell.record("sh", "-c", "exit 3", status=3,
                 preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))


def test_closed_output_is_seen_at_once(dwell, folder):
    with started(dwell.command("record", "-q", "sh", "-c", "exec >&-; read line"),
                 cwd=folder) as recorder:
        assert recorder.stdout.read() == ""
        assert recorder.poll() is None


def test_so_is_any_other_closed_descriptor(dwell, folder):
    ours, theirs = os.pipe()
    command = dwell.command("record", "-q", "bash", "-c", f"exec {theirs}>&-; read line")
    with started(command, cwd=folder, pass_fds=[theirs]) as recorder, open(ours) as pipe:
        os.close(theirs)
        assert pipe.read() == ""
        assert recorder.poll() is None


def test_streams_that_are_closed_stay_closed(dwell, folder):
    run(["sh", "-c", f"{dwell.path} record --sampler ptrace sh -c 'test ! -e /proc/$$/fd/0' "
         "<&- >&- 2>&-"], cwd=folder)
    assert dwell.info()["finished"]


def test_summary_goes_to_stderr(dwell, folder):
    done = dwell.run("record", compile_program(folder, "hosts/family.c"), user=True)
    assert done.stdout == "" and "BURN_MS(8);" in done.stderr


def test_the_file_is_private_and_the_last_one_is_kept(dwell, folder):
    dwell.record("echo", "first")
    dwell.record("echo", "second")
    assert (folder / "profile.dwell").stat().st_mode & 0o777 == 0o600
    assert dwell.info("profile.dwell.old")["command"] == ["echo", "first"]
    assert dwell.info()["command"] == ["echo", "second"]


def test_output_name_takes_pid_and_host(dwell, folder):
    pid = dwell.record("sh", "-c", "echo $$", flags=["-o", "run.%h.%p.100%%"]).stdout.strip()
    assert (folder / f"run.{os.uname().nodename}.{pid}.100%").exists()


def test_profile_on_stdout(dwell, folder):
    done = dwell.record("echo", "words", flags=["-o", "-"], text=False)
    assert done.stderr == b"words\n"
    (folder / "profile.dwell").write_bytes(done.stdout)
    assert dwell.info()["finished"]


def test_a_crash_leaves_a_profile(dwell, folder, sampler):
    program = compile_text(folder, "crash.c", '#include "truth.h"\n'
                           "int main(void) { BURN_MS(600); return *(volatile int *)0; }\n")
    dwell.record(program, flags=sampler, status=128 + signal.SIGSEGV)
    assert dwell.info()["finished"] and functions(dwell)["main"]["total"] > 450e6


@pytest.mark.parametrize("number, to_group", [(signal.SIGINT, True), (signal.SIGTERM, False)])
def test_a_signal_ends_the_program_and_leaves_a_profile(dwell, folder, server, sampler, number,
                                                        to_group):
    with started(dwell.command("record", "-q", *sampler, server), cwd=folder) as recorder:
        wait_for_samples(dwell)
        (os.killpg if to_group else os.kill)(recorder.pid, number)
        assert recorder.wait(30) == 128 + number
    assert dwell.info()["finished"] and "compute" in functions(dwell)


@pytest.mark.alone
def test_a_killed_recorder_loses_a_second_at_most(dwell, folder, server, sampler):
    with started(dwell.command("record", "-q", *sampler, server), cwd=folder) as recorder:
        pid = int(recorder.stdout.readline().split()[1])
        began = time.monotonic()
        wait_for_samples(dwell, 1200)
        recorded = time.monotonic() - began
        recorder.kill()
        recorder.wait()
        wait_until(lambda: is_left_alone(pid), "the program is let go")
        recorder.stdin.close()
        assert recorder.stdout.readline() == "done\n"
    info = dwell.info()
    assert not info["finished"] and info["duration_ns"] / 1e9 > recorded - 1
    assert functions(dwell)["compute"]["file"].endswith("server.c")


def test_a_full_disk_stops_the_recording_and_not_the_program(dwell, folder):
    program = compile_text(folder, "long.c", """#include "truth.h"
        #include <unistd.h>
        int main(void) {
            for (int i = 0; i < 2000 && access("stop", F_OK); i++) BURN_MS(50);
            puts("done");
        }""")
    command = dwell.command("record", "-q", "-F", "5000", "--no-sources", program)
    with subprocess.Popen(
            command, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (12000,) * 2)) as recorder:
        message = next((line for line in recorder.stderr if "runs on" in line), "")
        (folder / "stop").touch()
        assert (recorder.stdout.read(), recorder.wait()) == ("done\n", 125)
    assert "profile.dwell" in message
    assert not dwell.info()["finished"] and "main" in functions(dwell)


@pytest.mark.parametrize("command, status, advice", [
    ("no-such-command", 127, "command not found"), ("./missing", 127, "build the program"),
    ("here", 127, "write ./here"), ("./text", 126, "chmod +x"), ("/", 126, "Is a directory"),
    ("./script", 127, "interpreter")])
def test_a_command_that_cannot_run_costs_no_profile(dwell, folder, command, status, advice):
    (folder / "text").write_text("words\n")
    for name in ("here", "script"):
        (folder / name).write_text("#!/no/such/shell\n")
        (folder / name).chmod(0o755)
    dwell.record("true")
    before = (folder / "profile.dwell").read_bytes()
    assert advice in dwell.record(command, status=status).stderr
    assert (folder / "profile.dwell").read_bytes() == before


@pytest.mark.parametrize("output", ["/no/such/folder/p", "/p.dwell", "/dev/full", "."])
def test_an_unwritable_output_is_found_before_the_program_starts(dwell, folder, output):
    done = dwell.record("touch", "ran", flags=["-o", output], user=True, status=125)
    assert output in done.stderr and not (folder / "ran").exists()


@pytest.mark.parametrize("arguments", [
    [], ["-F", "0", "true"], ["-p", "1", "true"], ["--sampler", "x", "true"], ["-d", "5%", "true"],
    ["--source-map", "x", "true"]])
def test_wrong_usage(dwell, arguments):
    assert "--help" in dwell.run("record", *arguments, status=2).stderr


@pytest.mark.alone
def test_weights_add_up_to_each_threads_life(dwell, folder, server, sampler):
    with started(dwell.command("record", "-q", *sampler, server), cwd=folder) as recorder:
        wait_for_samples(dwell, 1000)
        recorder.communicate("")
    rows = dwell.report("--by", "thread", "--state", "all", "--from", "200ms", "--to", "1s")["rows"]
    assert [row["total"] for row in rows] == [800_000_000] * 3


@pytest.mark.alone
def test_a_stopped_recorder_shows_the_gap_as_lost(dwell, folder, server, sampler):
    with started(dwell.command("record", "-q", *sampler, server), cwd=folder) as recorder:
        wait_for_samples(dwell)
        recorder.send_signal(signal.SIGSTOP)
        time.sleep(1)
        recorder.send_signal(signal.SIGCONT)
        wait_for_samples(dwell, dwell.info()["samples"] + 300)
        recorder.communicate("")
    assert dwell.info()["lost"] > 300
    assert functions(dwell, "--state", "all")["[lost]"]["total"] > 400e6


class Terminal:
    """An interactive shell on a pseudo-terminal."""

    def __init__(self, folder):
        self.pid, self.master = pty.fork()
        if not self.pid:
            os.chdir(folder)
            os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"],
                       {**os.environ, "PS1": "prompt> ", "HISTFILE": "/dev/null"})
        os.set_blocking(self.master, False)
        self.text = ""

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, part):
        """Returns the rest of the line, once `part` has appeared."""
        def has_appeared():
            try:
                self.text += os.read(self.master, 65536).decode(errors="replace")
            except BlockingIOError:
                pass
            return part in self.text and "\n" in self.text.partition(part)[2]
        wait_until(has_appeared, f"the terminal shows {part}")
        line, _, self.text = self.text.partition(part)[2].partition("\n")
        return line.strip()


def test_job_control(dwell, folder, sampler):
    program = compile_text(folder, "spin.c", '#include "truth.h"\n#include <unistd.h>\n'
                           'int main(void) { printf("ready %d\\n", getpid()); BURN_MS(60000); }\n')
    terminal = Terminal(folder)
    try:
        terminal.type(f"{dwell.path} record -q {' '.join(sampler)} {program}\n")
        pid = int(terminal.expect("ready "))
        for _ in range(5):
            terminal.type("\x1a")
            terminal.expect("Stopped")
            wait_until(lambda: thread_statuses(pid)[0]["State"][0] == "T", "the program stops")
            terminal.type("fg\n")
            wait_until(lambda: thread_statuses(pid)[0]["State"][0] == "R", "the program goes on")
            time.sleep(0.05)
        terminal.type("\x03")
        wait_until(lambda: dwell.info()["finished"], "the recording ends")
        terminal.type("echo status=$?.\n")
        terminal.expect("status=130")
        terminal.type(f"{dwell.path} record -q {' '.join(sampler)} sh -c 'kill -STOP $$; exit 4'\n")
        terminal.expect("Stopped")
        terminal.type("fg; echo status=$?.\n")
        terminal.expect("status=4")
    finally:
        os.close(terminal.master)
        os.waitpid(terminal.pid, 0)
