"""The static recorder, and how it gets to a device. A script stands in for ssh."""
import os
import re
import shutil
import signal

import pytest

from device_support import RECORDER, Device, script, shell_device
from processes import started, wait_until
from scheme_support import build_scheme
from support import AS_USER, BUILD, ROOT, no_perf_program, require, require_root, run


@pytest.fixture(autouse=True)
def recorders(monkeypatch):
    if not RECORDER.exists():
        pytest.skip(f"{RECORDER} is not built")
    monkeypatch.setenv("DWELL_RECORDERS", str(BUILD))


def greet(dwell, device, **options):
    done = dwell.record("/bin/echo", "a  b", flags=device.flags, **options)
    assert done.stdout == ("" if done.returncode else "a  b\n")
    return done.stderr


def with_tools(folder, busybox=False, **scripts):
    """A shell that has only these scripts and busybox's commands, or them before the usual ones."""
    tools = folder / "tools"
    tools.mkdir()
    for name, text in scripts.items():
        script(tools / name, text)
    if not busybox:
        return f"env PATH={tools}:/usr/bin:/bin sh"
    require("busybox")
    for name in {"sh", "uname", "mkdir", "chmod", "cat", "mv", "rm", "head"} - set(scripts):
        (tools / name).symlink_to(shutil.which("busybox"))
    return f"env PATH={tools} sh"


@pytest.mark.parametrize("recorder", sorted(BUILD.glob("dwell-recorder-*")), ids=lambda it: it.name)
def test_a_recorder_is_small_and_needs_no_library(recorder):
    assert recorder.stat().st_size < 2_000_000
    segments = run(["readelf", "-lW", recorder]).stdout
    assert "LOAD" in segments and "INTERP" not in segments and "DYNAMIC" not in segments


def test_the_recorder_runs_by_itself(dwell, folder):
    recorder = shutil.copy(RECORDER, folder)
    done = run([*AS_USER, recorder, "record", "sleep", "0.2"], cwd=folder)
    assert "dwell symbolize" in done.stderr
    assert any("nanosleep" in stack[-1] for stack in dwell.folded("--state", "all"))
    refusal = run([recorder, "record", "./ab\u00e9\u20ac\U0001f600\x1b\u202e"], status=127).stderr
    assert "./ab\u00e9\u20ac\U0001f600\\x1b\\u202e" in refusal


@pytest.mark.thorough
def test_a_scheme_program_is_recorded_as_c_with_a_note(dwell, folder, perf):
    program = build_scheme(folder, "tiny")
    dwell.record(program, 200, flags=shell_device(folder).flags)
    assert dwell.info()["sampler"] == "perf"
    assert "cannot read Scheme stacks" in dwell.run("report").stdout


def test_a_locked_down_device_falls_back_to_ptrace(dwell, folder):
    device = shell_device(folder, f"{no_perf_program(dwell.path.parent)} sh")
    assert "sampling with ptrace" in greet(dwell, device)
    assert dwell.info()["sampler"] == "ptrace"


def test_a_copy_is_kept_and_a_damaged_or_stale_one_replaced(dwell, folder):
    device = shell_device(folder)
    greet(dwell, device)
    [copy] = device.recorders()
    assert copy.parent.stat().st_mode & 0o777 == 0o700
    made_ns = copy.stat().st_mtime_ns
    greet(dwell, device)
    assert copy.stat().st_mtime_ns == made_ns
    whole = copy.read_bytes()
    for damaged in (b"", whole[:len(whole) // 2], whole[:-1] + b"x"):
        copy.write_bytes(damaged)
        for name in ("dwell-recorder-0123", "draft.999999999"):
            (copy.parent / name).touch()
        assert "dwell" not in re.sub(".*ptrace.*", "", greet(dwell, device))
        assert device.recorders() == [copy] and copy.read_bytes() == whole


def test_busybox_is_enough(dwell, folder):
    greet(dwell, shell_device(folder, with_tools(folder, busybox=True)))


@pytest.mark.thorough
@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "tcsh", "mksh"])
def test_the_login_shell_may_be_any(dwell, folder, shell):
    require(shell)
    greet(dwell, shell_device(folder, shell))


@pytest.mark.thorough
def test_a_recorder_on_the_path_is_used(dwell, folder):
    device = shell_device(folder, with_tools(folder))
    shutil.copy(RECORDER, folder / "tools" / "dwell-recorder")
    greet(dwell, device)
    assert not device.recorders()


@pytest.fixture
def mounted(folder):
    """Makes a device with mounts of its own, on which every usual place is read-only at first."""
    require_root()
    if run(["unshare", "--mount", "true"], status=None).returncode:
        pytest.skip("this host allows no mount namespaces")

    def make(commands):
        inner = shell_device(folder)
        ssh = script(folder / "mounting-ssh", f"""
            [ "$1" = inside ] || exec unshare --mount "$0" inside "$@"
            for place in /tmp /dev/shm /var/tmp; do mount --bind -o ro $place $place || exit; done
            root='{inner.root}'
            {commands}
            exec {inner.flags[1]} "$@" """)
        return Device(inner.root, ["--ssh", ssh, "--host", "board"])
    return make


def test_places_that_will_not_do_are_passed_over(dwell, mounted):
    unfit = ('mount -t tmpfs -o noexec none "$root"; mount -t tmpfs -o size=100k none /dev/shm; '
             "mount -t tmpfs none /var/tmp")
    greet(dwell, mounted(unfit))
    refusal = greet(dwell, mounted(f"{unfit}; mkdir -m 777 /var/tmp/dwell-recorder-65534"),
                    status=125)
    for reason in ("the device: runs no programs", "/tmp: cannot be written", "shm: has no room",
                   "/var/tmp: dwell-recorder-65534 is not yours", "TMPDIR"):
        assert reason in refusal


@pytest.mark.parametrize("cpu, words", [("armv7l", "'armv7l'"), ("aarch64", "make recorders")])
def test_a_cpu_with_no_recorder_is_named(dwell, folder, cpu, words, monkeypatch):
    monkeypatch.delenv("DWELL_RECORDERS")
    device = shell_device(folder, with_tools(folder, uname=f"echo {cpu}"))
    assert words in greet(dwell, device, status=125)
    assert not (folder / "profile.dwell").exists()


def test_a_recorder_that_does_not_run_is_removed(dwell, folder, monkeypatch):
    (folder / RECORDER.name).write_bytes(RECORDER.read_bytes()[:4096])
    monkeypatch.setenv("DWELL_RECORDERS", str(folder))
    device = shell_device(folder)
    assert "does not run there" in greet(dwell, device, status=125)
    assert not device.recorders()


@pytest.mark.parametrize("before, words", [
    ("exit 255", "could not log in"),
    ("echo 'This account is not available.'; exit 1", "it said: This account is not available."),
    ("exec absent-ssh", "ssh was not found"),
])
def test_a_failed_login_is_explained(dwell, folder, before, words):
    assert words in greet(dwell, shell_device(folder, before=before), status=125)


def test_ctrl_c_ends_a_login_that_hangs(dwell, folder):
    device = shell_device(folder, before="echo $$ >waiting; exec sleep 100")
    with started(dwell.command("record", *device.flags, "true"), cwd=folder) as process:
        wait_until((folder / "waiting").exists, "ssh has started")
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=60) == ("", "")
        assert process.returncode == 128 + signal.SIGINT


@pytest.mark.thorough
def test_a_login_script_that_prints_later_is_noticed(dwell, folder):
    device = shell_device(folder, before="mkfifo -m 666 'the device/cue'; cat 'the device/cue' &")
    done = dwell.record("sh", "-c", "echo mail >cue; sleep 100", flags=device.flags, status=125)
    assert "garbled" in done.stderr
    wait_until(lambda: not device.is_recording(), "the recorder has gone")


def test_saved_settings_are_the_desks(dwell, folder):
    device = shell_device(folder)
    settings = f"[record]\nssh = {device.flags[1]}\npaused\nfrequency = 321\n"
    (folder / "settings").write_text(settings)
    environment = {**os.environ, "DWELL_CONFIG": str(folder / "settings")}
    dwell.record("true", flags=["--host", "board", "--delay", "1ms"], env=environment)
    assert "321 Hz" in dwell.run("info").stdout and device.recorders()


def test_every_option_is_the_desks_or_the_recorders(dwell):
    def options(text):
        return set(re.findall(r"^  +(?:-\w, )?--([\w-]+)", text, re.MULTILINE))
    documented = set(re.findall(r"`--([\w-]+)", (ROOT / "docs" / "devices.md").read_text()))
    only_here = options(dwell.run("record", "--help").stdout) - options(
        run([RECORDER, "record", "--help"]).stdout)
    assert only_here == {"host", "ssh", "ssh-timeout", "view", "port", "no-open",
                         "source-map"} <= documented


def test_only_the_desks_help_offers_saved_settings(dwell):
    assert "can be saved" in dwell.run("record", "--help").stdout
    assert "can be saved" not in run([RECORDER, "record", "--source-map", "a=b", "--help"]).stdout
