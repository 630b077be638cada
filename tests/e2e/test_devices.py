"""record --host, through a real sshd on loopback. Under root, the device's user is another."""
import contextlib
import json
import os
import random
import re
import shlex
import signal

import pytest

from device_support import RECORDER, ssh_device
from live_support import Shell, children_of, eventually, state_of
from processes import is_left_alone, started, thread_statuses, wait_for_samples, wait_until
from support import AS_USER, BUILD, CASES, compile_program, compile_text, require, run
from view_support import View, headless

OWN_STATUS = 7
PHASES = {"one", "two", "three"}
# It tells its pid, and then waits.
WAITER = ["sh", "-c", "echo $$; exec sleep 100"]


@pytest.fixture(scope="module")
def device(module_folder):
    if not RECORDER.exists():
        pytest.skip(f"{RECORDER} is not built")
    with ssh_device(module_folder) as made, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DWELL_RECORDERS", str(BUILD))
        yield made


@pytest.fixture(scope="module")
def symbols(module_folder, device):
    """Puts a stripped ./steered on the device. Its symbols are where only the desk can read."""
    private = module_folder / "symbols"
    private.mkdir(0o700)
    whole = compile_program(private, "steered.c", name="another-name")
    run(["strip", "-o", device.root / "steered", whole])
    return ["--symbols", private]


@contextlib.contextmanager
def recording(dwell, device, *arguments, **options):
    """Afterwards, no recorder may be left on the device."""
    with started(dwell.command("record", "-q", *device.flags, *arguments), cwd=dwell.folder,
                 **options) as process:
        yield process
    wait_until(lambda: not device.is_recording(), "the recorder has gone")


def order(process, text):
    print(text, file=process.stdin, flush=True)
    return int(process.stdout.readline())


def phases(dwell, *selectors):
    rows = dwell.report("--by", "function", "--state", "all", *selectors)["rows"]
    return {row["name"] for row in rows} & PHASES


def parent_of(pid):
    return int(thread_statuses(pid)[0]["PPid"])


def ssh_of(process):
    """The namer is the child of another thread."""
    [pid] = children_of(process.pid)
    return pid


def test_a_stripped_program_gets_its_lines_from_the_desk(dwell, device, symbols, module_folder,
                                                         sampler):
    def logins():
        return (module_folder / "sshd.log").read_text().count("Accepted publickey")
    before = logins()
    done = dwell.run("record", *device.flags, *symbols, *sampler, "./steered", input="one\ntwo\n",
                     status=OWN_STATUS)
    assert re.fullmatch(r"(\d+)\n\1\n", done.stdout) and "steered.c:" in done.stderr
    assert logins() == before + 1
    info = dwell.info()
    assert (info["finished"], info["sampler"]) == (True, sampler[1])
    assert info["incomplete"] <= info["samples"] / 50
    text = (CASES / "steered.c").read_text().splitlines()
    lines = {text[row["line"] - 1].split()[-1] for row in dwell.report("--state", "all")["rows"]
             if row["name"] == "obey" and row["line"]}
    assert {"one();", "two();"} <= lines and "three();" not in lines
    assert any(stack[0] == "_start" and "main" in stack and "usleep" in stack
               for stack in dwell.folded("--state", "all"))
    assert "PHASE(one)" in dwell.run("source", "one").stdout
    assert not device.is_recording() and len(device.recorders()) == 1


@pytest.mark.thorough
def test_without_symbols_the_devices_own_names_are_kept(dwell, device, symbols):
    done = dwell.run("record", *device.flags, "./steered", input="one\n", status=OWN_STATUS)
    assert re.search(r"--symbols", done.stderr) and not phases(dwell)
    assert any("usleep" in stack for stack in dwell.folded("--state", "all"))
    dwell.run("symbolize", "profile.dwell", *symbols)
    assert phases(dwell) == {"one"}


def test_hot_code_comes_along(dwell, device, folder):
    whole = compile_text(folder, "hot.c", """
        int main(void) {
            for (volatile unsigned i = 1, left = 0; i < 30000000; i++) left = (left + 7) % i;
        }""")
    run(["strip", "-o", device.root / "hot", whole])
    run(["objcopy", "--only-keep-debug", whole])
    dwell.record("./hot", flags=[*device.flags, "--symbols", folder])
    listing = dwell.run("source", "main", "--asm").stdout
    assert "(left + 7)" in listing and re.search(r"\bu?div", listing)


def test_arguments_and_both_outputs_arrive_as_they_are(dwell, device):
    words = [b"a b", b"it's", b'"q"', b"", b"$HOME `id` \\ *", b"a\nb", b"-p", b"\xff\xc3\xa9"]
    data = random.Random(1).randbytes(1 << 20)
    done = dwell.record("sh", "-c", r'printf "%s\0" "$@" >&2; cat; exit 255', "sh", *words,
                        flags=[*device.flags, "--sampler", "ptrace"], input=data, text=False,
                        status=255)
    assert done.stdout == data and done.stderr.split(b"\0") == [*words, b""]
    assert dwell.info()["finished"]


def test_a_command_that_cannot_run_leaves_the_earlier_profile(dwell, device, folder):
    (folder / "profile.dwell").write_text("earlier")
    (device.root / "broken").write_text("#!/absent\n")
    (device.root / "broken").chmod(0o755)
    for command in ("./absent", "./broken"):
        assert command in dwell.record(command, flags=device.flags, status=127).stderr
    assert [path.read_text() for path in folder.iterdir()] == ["earlier"]


def test_ctl_and_the_live_view_steer_the_device(dwell, device, symbols, folder):
    with recording(dwell, device, *symbols, "--view", "./steered", env=headless()) as process:
        def ctl(*words):
            return dwell.json("ctl", "-p", process.pid, *words)
        view = View(process.stderr.readline().split()[-1], process)
        pid = order(process, "one")
        status = ctl("dump")
        assert phases(dwell) == {"one"}
        assert (status["recorder_pid"], status["program_pid"], status["file"]) == (
            process.pid, pid, str(folder / "profile.dwell"))
        # The device's recorder is on this machine too, and must not count as a second recording.
        assert len(dwell.run("ctl", "status", "-p", pid).stdout.splitlines()) == 1
        assert view.ask("pause", method="POST")["state"] == "paused"
        order(process, "two")
        ctl("mark", "it's on")
        assert ctl("resume")["state"] == "recording"
        order(process, "three")
        eventually(lambda: "three" in json.dumps(view.ask("table", by="function")))
        assert ctl("stop")["state"] == "stopped"
        assert dwell.info()["finished"] and phases(dwell) == {"one", "three"}
        assert phases(dwell, "--from", "it's on") == {"three"}
        assert order(process, "one") == pid
        process.stdin.close()
        assert any("Ctrl-C" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == OWN_STATUS


def test_ctrl_c_ends_an_attachment_and_leaves_the_process(dwell, device):
    with started([*AS_USER, *WAITER]) as program:
        pid = int(program.stdout.readline())
        with recording(dwell, device, "-p", pid, "-o", "%p.dwell") as process:
            wait_for_samples(dwell, 1, f"{pid}.dwell")
            os.killpg(process.pid, signal.SIGINT)
            assert process.wait(60) == 0
        assert dwell.info(f"{pid}.dwell")["finished"]
        assert program.poll() is None and is_left_alone(pid)


def test_a_lost_connection_keeps_what_arrived(dwell, device, symbols):
    with recording(dwell, device, *symbols, "sh", "-c", "./steered; sleep 100") as process:
        pid = order(process, "one")
        dwell.run("ctl", "dump", "-p", process.pid)
        os.kill(ssh_of(process), signal.SIGKILL)
        assert process.wait(60) == 125
        assert "lost the connection to board" in process.stderr.read()
    assert not dwell.info()["finished"] and phases(dwell) == {"one"}
    eventually(lambda: not state_of(pid))


@pytest.mark.thorough
def test_both_sides_give_up_a_silent_connection(dwell, device):
    stubborn = ["sh", "-c", "trap '' HUP; echo $$; exec sleep 100"]
    with recording(dwell, device, "--ssh-timeout", 2, *stubborn) as process:
        pid = int(process.stdout.readline())
        assert device.is_recording()
        # A second writer keeps the device from seeing an end, whatever becomes of ssh.
        relay = parent_of(parent_of(pid))
        with open(f"/proc/{relay}/fd/0", "wb"):
            os.kill(ssh_of(process), signal.SIGSTOP)
            wait_until(lambda: not device.is_recording(), "the recorder has gone")
        assert process.wait(60) == 125 and "nothing came for 2 s" in process.stderr.read()
        assert is_left_alone(pid)
        os.kill(pid, signal.SIGKILL)


def test_a_terminal_works_as_it_does_locally(dwell, device):
    require("tmux", "dash")
    program = ("trap 'exit 9' INT; trap 'stty size' WINCH; stty size; echo is $TERM.; read word; "
               "echo got $word; while :; do read word && echo then $word; done")
    with contextlib.closing(Shell(dwell)) as shell:
        modes = shell.modes()
        words = dwell.command("record", "-q", *device.flags, "sh", "-c", program)
        shell.type(f"clear; TERM=vt220 {shlex.join(map(str, words))}")
        shell.see("30 100", "is vt220.")
        shell.press("a", "x", "BSpace", "b", "Enter")
        assert shell.see("got ab").count("ab") == 2
        shell.press("C-z")
        shell.see("Stopped")
        assert shell.modes() == modes
        shell.type("fg")
        eventually(lambda: shell.modes() != modes)
        shell.type("more")
        shell.see("then more")
        shell.tmux("resize-window", "-x", 90, "-y", 40)
        shell.see("40 90")
        shell.press("C-c")
        assert shell.status() == 9 and shell.modes() == modes, shell.screen()
    assert dwell.info()["finished"]


@pytest.mark.thorough
def test_a_stalled_reader_holds_up_only_the_command(dwell, device):
    with recording(dwell, device, "yes") as process:
        assert process.stdout.readline() == "y\n"
        wait_for_samples(dwell, 1)
        dwell.run("ctl", "dump", "-p", process.pid)
        process.stdout.close()
        assert process.wait(60) == 128 + signal.SIGPIPE


@pytest.mark.thorough
def test_a_signal_to_dwell_goes_to_the_command(dwell, device):
    with recording(dwell, device, *WAITER) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
    assert dwell.info()["finished"]


@pytest.mark.thorough
def test_killing_dwell_ends_the_recorder(dwell, device):
    with recording(dwell, device, *WAITER) as process:
        pid = int(process.stdout.readline())
        process.kill()
        eventually(lambda: not state_of(pid))


def test_the_other_options_reach_the_device(dwell, device, symbols, folder):
    program = "echo one | ./steered; true"
    with open(folder / "piped.dwell", "wb") as piped:
        done = dwell.record("sh", "-c", program, stdout=piped, flags=[
            *device.flags, *symbols, "-o", "-", "--repeat", 2, "-F", 333, "--memory", "--count",
            "usleep", "--no-sources"])
    assert len(re.findall(r"^\d+$", done.stderr, re.MULTILINE)) == 2
    facts = dwell.run("info", "piped.dwell").stdout
    assert "333 Hz" in facts and "0 source files" in facts
    assert dwell.report("piped.dwell", "--metric", "alloc-bytes")["total"]
    calls = dwell.report("piped.dwell", "--by", "call")["rows"]
    assert [(row["name"], row["calls"]) for row in calls] == [("usleep", 2)]


@pytest.mark.thorough
def test_a_profile_that_cannot_be_written_stops_only_the_recording(dwell, device):
    done = dwell.record("touch", "ran", flags=[*device.flags, "-o", "absent/x"], status=125)
    assert "absent/x" in done.stderr and not (device.root / "ran").exists()
    with recording(dwell, device, "-o", "-", "sh", "-c", "read word; echo $word") as process:
        process.stdout.buffer.read(100)
        process.stdout.close()
        assert any("the command runs on" in line for line in process.stderr)
        print("and on", file=process.stdin, flush=True)
        assert process.wait(60) == 125 and "and on\n" in list(process.stderr)


def test_wrong_usage_is_refused_before_logging_in(dwell, folder):
    def refusal(*flags, **options):
        return dwell.record("true", flags=["--ssh", "touch ran #", *flags], status=2,
                            **options).stderr
    assert "-oPort=1" in refusal("--host", "-oPort=1")
    assert "without --host" in refusal()
    assert "--ssh-timeout" in refusal("--host", "board", "--ssh-timeout", "0")
    assert "--paused or --delay" in refusal("--host", "board", "--paused", "--delay", "1")
    with open(__file__, "rb") as file:
        assert "--repeat" in refusal("--host", "board", "--repeat", 2, stdin=file)
    assert not list(folder.iterdir())
