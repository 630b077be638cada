"""Recording a whole system or a control group, which is only ever done inside a qemu guest.

`init` makes the recordings there, and they are read here. They stay in build/guest/out.
"""
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from machine import begin_root, boot_options
from support import BUILD, Dwell, compile_program, run

KERNEL = Path(os.environ.get("DWELL_KERNEL", BUILD / "guest/vmlinuz"))
# A process is told apart by the name under which it runs.
ROLES = ["before", "below", "leaver", "joiner", "outside", "later", "brief"]
GROUP = {"before", "below", "leaver", "sleep"}


def install(root, program, place):
    """Copies a program into the guest's tree, with its libraries."""
    libraries = re.findall(r"(/\S+) \(0x", run(["ldd", program], status=None).stdout)
    for source, target in [(program, place), *zip(libraries, libraries)]:
        (root / target[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / target[1:])


def make_root(folder):
    root = begin_root(folder, "init")
    install(root, shutil.which("busybox"), "/bin/busybox")
    install(root, shutil.which("setpriv"), "/usr/bin/setpriv")
    install(root, BUILD / "dwell", "/usr/bin/dwell")
    resident = compile_program(folder, "resident.c")
    for role in ROLES:
        install(root, resident, f"/cases/{role}")
    return root


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """A dwell in the folder of what the guest made."""
    os.environ["DWELL_CONFIG"] = ""
    os.umask(0o022)
    folder, out = tmp_path_factory.mktemp("guest"), BUILD / "guest/out"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    run(["qemu-system-x86_64", "-accel", "tcg", "-smp", "2",
         *boot_options(KERNEL, make_root(folder), "ttyS0"),
         "-serial", f"file:{out}/console", "-serial", f"file:{folder}/out.tar"], timeout=600)
    assert (folder / "out.tar").stat().st_size, (out / "console").read_text()
    with tarfile.open(folder / "out.tar") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (out / Path(member.name).name).write_bytes(archive.extractfile(member).read())
    return Dwell(BUILD / "dwell", out)


def printed(guest, name, status=0):
    text = (guest.folder / f"{name}.text").read_text()
    assert int((guest.folder / f"{name}.status").read_text()) == status, text
    return text


def processes(guest, name, *selectors):
    rows = guest.report(f"{name}.dwell", "--by", "process", "--state", "all", *selectors)["rows"]
    return [row["name"] for row in rows]


def stacks(guest, name, process, *selectors):
    return guest.folded(f"{name}.dwell", "--process", process, *selectors)


def share(stacks, *functions):
    """Of the time, that in stacks which have all the functions."""
    chosen = sum(weight for stack, weight in stacks.items() if set(functions) <= set(stack))
    return chosen / sum(stacks.values())


def test_the_whole_system_has_old_and_new_processes(guest):
    assert "Programs:" in printed(guest, "all", status=3)
    names = processes(guest, "all")
    assert {*GROUP, "outside", "joiner", "later"} <= set(names)
    assert names.count("brief") == 20
    assert not {"dwell", "dwell-namer"} & set(names)


@pytest.mark.parametrize("name, process", [
    ("all", "before"), ("all", "later"), ("all-timed", "outside"), ("group-command", "before"),
    ("group-timed", "below"), ("group-moves", "joiner"), ("group-moves", "later"),
    ("sudo", "before")])
def test_running_and_waiting_have_whole_stacks(guest, name, process):
    # Emulated, the recorder takes a second or two to start, and misses the waits in them.
    start = "settled" if guest.info(f"{name}.dwell")["marks"] else "2s"
    waits = stacks(guest, name, process, "--state", "blocked", "--from", start)
    assert share(waits, "_start", "main", "rest") > 0.8
    running = stacks(guest, name, process, "--state", "running")
    assert share(running, "_start", "main", "compute") > 0.2
    assert share(running, "_start", "main", "use_kernel") > 0.2


@pytest.mark.parametrize("name", ["all", "group-command"])
def test_kernel_frames_lie_under_the_call_that_led_to_them(guest, name):
    found = [stack for stack in stacks(guest, name, "before")
             if any("sys_getrandom" in function for function in stack)]
    assert found and all("use_kernel" in stack for stack in found)


def test_the_kernels_own_threads_wait_in_the_system(guest):
    assert share(stacks(guest, "all", "rcu_*", "--state", "blocked"), "[system]") > 0.9


@pytest.mark.parametrize("name", ["all", "group-timed"])
def test_a_process_that_never_runs_has_its_wait(guest, name):
    report = guest.report(f"{name}.dwell", "--process", "sleep", "--state", "all")
    assert report["states"]["sleep"] > 0.9 * guest.info(f"{name}.dwell")["sampled_ns"]


@pytest.mark.parametrize("name", ["all-timed", "group-timed"])
def test_a_duration_ends_the_recording(guest, name):
    printed(guest, name)
    info = guest.info(f"{name}.dwell")
    assert info["finished"] and info["sampled_ns"] >= 4e9


@pytest.mark.parametrize("name", ["group-command", "group-timed"])
def test_a_group_has_its_own_processes_and_no_others(guest, name):
    printed(guest, name)
    assert sorted(processes(guest, name)) == sorted(GROUP)


def test_events_are_sampled_in_a_group(guest):
    assert share(stacks(guest, "group-timed", "before", "--metric", "context-switches"), "rest") > 0


def test_a_process_counts_while_it_is_in_the_group(guest):
    printed(guest, "group-moves")
    assert set(processes(guest, "group-moves", "--to", "moving")) == GROUP
    assert "leaver" not in processes(guest, "group-moves", "--from", "left")
    assert set(processes(guest, "group-moves", "--from", "moved")) == (
        GROUP - {"leaver"} | {"joiner", "later"})


@pytest.mark.parametrize("name, status, words", [
    ("user-all", 125, "root"), ("user-group", 125, "root"),
    ("no-group", 2, "is not a version 2 control group"),
    ("no-controller", 125, "lacks the perf_event controller")])
def test_a_refusal_says_why_and_leaves_no_file(guest, name, status, words):
    assert words in printed(guest, name, status)
    assert not (guest.folder / f"{name}.dwell").exists()


def test_under_sudo_the_file_is_the_users(guest):
    printed(guest, "sudo")
    assert printed(guest, "sudo-owner") == "1000 1001 600\n"
    assert "use_kernel" in printed(guest, "sudo-report")


def test_under_sudo_the_user_steers_and_no_other(guest):
    printed(guest, "sudo-resume")
    printed(guest, "sudo-stop")
    assert "another user" in printed(guest, "sudo-stranger", status=1)
    assert "brief" not in processes(guest, "sudo")
