"""Locked-down hosts, attaching, tight limits, and families of processes."""
import os
import re
import resource
import shutil
import signal
import time

import pytest

from processes import is_left_alone, started, thread_statuses, wait_for_samples, wait_until
from support import (AS_USER, compile_program, compile_text, require, require_lost_counts,
                     require_root, run)


def total_ns(dwell, function, *arguments):
    rows = dwell.report("--by", "function", *arguments)["rows"]
    return sum(row["total"] for row in rows if row["name"] == function)


def stop(recorder):
    recorder.send_signal(signal.SIGSTOP)
    wait_until(lambda: thread_statuses(recorder.pid)[0]["State"][0] == "T", "it has stopped")


@pytest.fixture
def family(folder):
    return compile_program(folder, "hosts/family.c")


def test_the_fallback_says_so_in_one_line(dwell):
    done = dwell.record("true", user=True, no_perf=True)
    assert len(done.stderr.splitlines()) == 1 and "ptrace" in done.stderr
    assert dwell.info()["sampler"] == "ptrace"


def test_asking_for_perf_where_it_is_refused(dwell, folder):
    done = dwell.record("touch", "ran", flags=["--sampler", "perf"], no_perf=True, status=125)
    assert "dwell doctor" in done.stderr and not (folder / "ran").exists()


def test_calls_that_a_stop_interrupts_are_repaired(dwell, folder):
    done = dwell.record(compile_program(folder, "hosts/hasty.c"),
                        flags=["--sampler", "ptrace", "-F", "4000"], user=True)
    assert done.stdout == "0 interrupted\n"


def test_a_wait_that_puts_off_a_stop_is_seen(dwell, folder):
    dwell.record(compile_program(folder, "hosts/awkward_waits.c"), "vfork",
                 flags=["--sampler", "ptrace", "-F", "4000"], user=True)
    blocked = ["--state", "blocked", "--ignore", "linger"]
    assert total_ns(dwell, "await_child", *blocked) > 5 * 300e6 - 100e6
    assert total_ns(dwell, "nap", *blocked) < 6 * 20e6 + 250e6


@pytest.mark.parametrize("then", ["status", "pause"])
def test_waits_that_a_stopped_recorder_missed_are_lost(dwell, folder, then):
    program = compile_program(folder, "hosts/awkward_waits.c")
    command = dwell.command("record", "-q", "--sampler", "ptrace", program, user=True)
    with started(command, cwd=folder) as recorder:
        recorder.stdout.readline()
        wait_for_samples(dwell, 1)
        wait_until(lambda: total_ns(dwell, "first_wait", "--state", "all"), "the wait is seen")
        stop(recorder)
        for _ in range(2):
            print(file=recorder.stdin, flush=True)
            recorder.stdout.readline()
            time.sleep(0.2)
        with started(dwell.command("ctl", "-p", recorder.pid, then, user=True)) as request:
            time.sleep(0.1)
            recorder.send_signal(signal.SIGCONT)
            assert request.wait(30) == 0
        recorder.communicate("\n")
    assert dwell.info()["lost_ns"] >= 500e6


def test_a_long_wait_in_a_brief_stop_is_not_given_to_its_like(dwell, folder, perf):
    program = compile_program(folder, "hosts/awkward_waits.c")
    with started(dwell.command("record", "-q", program, user=True), cwd=folder) as recorder:
        def go_on():
            print(file=recorder.stdin, flush=True)
            recorder.stdout.readline()

        recorder.stdout.readline()
        wait_for_samples(dwell, 1)
        stop(recorder)
        go_on()
        time.sleep(0.22)
        began_ns = time.monotonic_ns()
        go_on()
        recorder.send_signal(signal.SIGCONT)
        time.sleep(0.22)
        recorder.communicate("\n")
        length_ns = time.monotonic_ns() - began_ns
    assert total_ns(dwell, "third_wait", "--state", "all") <= length_ns
    assert dwell.info()["lost_ns"] >= 100e6


def test_attach_sees_every_thread_and_leaves_them_as_they_were(dwell, folder, sampler):
    with started([*AS_USER, compile_program(folder, "hosts/server.c")]) as server:
        server.stdout.readline()
        command = dwell.command("record", "-q", *sampler, "-p", server.pid, user=True)
        with started(command, cwd=folder) as recorder:
            wait_for_samples(dwell, 1500)
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(30) == 0
        assert is_left_alone(server.pid)
        server.communicate("")
        assert server.returncode == 0
    info = dwell.info()
    assert info["threads"] == 3 and info["finished"]
    for function in ("compute", "wait_for_ever", "main"):
        assert total_ns(dwell, function, "--state", "all") > 0.8 * info["duration_ns"], function


def test_attach_ends_with_the_process(dwell, folder, sampler):
    with started([compile_program(folder, "hosts/crowd.c"), "3"]) as crowd:
        crowd.stdout.readline()
        dwell.run("record", "-q", *sampler, "-p", crowd.pid)
    assert total_ns(dwell, "work") > 300e6


def test_attach_says_why_it_cannot(dwell, folder):
    with started([compile_program(folder, "hosts/server.c")]) as server:
        server.stdout.readline()
        thread = server.pid + 1
        if str(thread) in run(["ls", f"/proc/{server.pid}/task"]).stdout.split():
            assert f"-p {server.pid}" in dwell.run("record", "-p", thread, status=125).stderr
        if AS_USER:
            done = dwell.run("record", "-p", server.pid, user=True, status=125)
            assert "belongs to another user" in done.stderr
    assert "no such process" in dwell.run("record", "-p", server.pid, status=125).stderr
    assert not (folder / "profile.dwell").exists()


def tight_limits():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))


@pytest.mark.alone
def test_two_thousand_threads_under_tight_limits(dwell, folder, sampler):
    dwell.record(compile_program(folder, "hosts/crowd.c"), "2000", flags=sampler, user=True,
                 preexec_fn=tight_limits)
    assert dwell.info()["threads"] == 2001
    assert total_ns(dwell, "work") > 800e6
    assert total_ns(dwell, "park", "--state", "all") > 2000 * 700e6


@pytest.mark.alone
def test_threads_that_began_and_parked_in_a_gap_are_found(dwell, folder, perf):
    crowd = compile_program(folder, "hosts/crowd.c")
    # On one CPU, so that they overflow its ring however many others there are.
    script = f"read go; taskset -c {min(os.sched_getaffinity(0))} {crowd} 4000 stay; true"
    command = dwell.command("record", "-q", "--sampler", "perf", "sh", "-c", script, user=True)
    with started(command, cwd=folder, preexec_fn=tight_limits) as recorder:
        wait_for_samples(dwell, 1)
        stop(recorder)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        wait_until(lambda: dwell.info()["threads"] >= 4002, "every thread is found")
        recorder.communicate("\n")
    assert dwell.info()["lost_records"] > 0 and dwell.info()["threads"] == 4002


@pytest.mark.alone
def test_attach_to_two_thousand_threads_under_tight_limits(dwell, folder):
    with started([*AS_USER, compile_program(folder, "hosts/crowd.c"), "2000", "stay"]) as crowd:
        crowd.stdout.readline()
        dwell.run("record", "-q", "-p", crowd.pid, "-d", "1s", user=True, preexec_fn=tight_limits)
    assert dwell.info()["threads"] == 2001
    assert total_ns(dwell, "park", "--state", "all") > 2000 * 700e6


@pytest.mark.alone
def test_ten_thousand_processes(dwell, family, perf):
    dwell.record(family, "spawn", "10000", user=True, preexec_fn=tight_limits)
    info = dwell.info()
    # On a machine too busy for the recorder to keep up, the loss must be on record.
    assert 0 <= 10_001 - info["threads"] <= info["lost_records"] and info["threads"] > 5000


@pytest.mark.parametrize("when", ["midway", "at the end"])
def test_processes_that_the_kernel_dropped_are_owned_up_to(dwell, folder, family, perf, when):
    is_last = when == "at the end"
    if is_last:
        require_lost_counts()
    # On one CPU, so that they overflow its ring however many others there are.
    spawn = f"taskset -c {min(os.sched_getaffinity(0))} {family} spawn"
    script = f"echo $$; read go; {spawn} 1000; echo" + ("" if is_last else f"; sleep 1; {spawn} 1")
    command = dwell.command("record", "-q", "--sampler", "perf", "sh", "-c", script, user=True)
    with started(command, cwd=folder) as recorder:
        shell = int(recorder.stdout.readline())
        wait_for_samples(dwell, 1)
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        if is_last:
            wait_until(lambda: thread_statuses(shell)[0]["State"][0] == "Z", "the shell has ended")
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait(30) == 0
    info = dwell.info()
    missing = 1000 - info["processes"]
    # Each has a start, a name, an end, a few mappings and a few switches.
    assert missing > 300 and 3 * missing <= info["lost_records"] < 20 * 1000
    for view in ("info", "report"):
        said = " ".join(dwell.run(view).stdout.split())
        assert f"{info['lost_records']:,} records of what threads did" in said


@pytest.mark.alone
def test_ptrace_says_how_much_it_missed_of_short_processes(dwell, family):
    dwell.record(family, "spawn", "2000", flags=["--sampler", "ptrace"], user=True,
                 preexec_fn=tight_limits)
    assert "ended before the ptrace sampler" in " ".join(dwell.run("info").stdout.split())


@pytest.mark.parametrize("way", ["daemon", "vfork", "thread-exec"])
def test_work_is_followed_wherever_it_goes(dwell, family, sampler, way):
    dwell.record(family, way, flags=sampler, user=True)
    assert total_ns(dwell, "work") > 750e6
    assert total_ns(dwell, "work", "--state", "blocked") > 60e6


def test_a_daemon_is_found_behind_a_parent_that_is_slow_to_end(dwell, folder, family):
    command = dwell.command("record", "-q", "--sampler", "ptrace", family, "slow-daemon", user=True)
    with started(command, cwd=folder) as recorder:
        wait_for_samples(dwell, 1)
        wait_until(lambda: total_ns(dwell, "main", "--state", "blocked"), "it waits for input")
        stop(recorder)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait(30) == 0
    assert total_ns(dwell, "work") > 750e6


def test_no_wait_ends_with_the_command(dwell, folder, sampler):
    command = dwell.command("record", "-q", "--no-wait", *sampler, "sh", "-c", "sleep 100 &")
    with started(command, cwd=folder) as recorder:
        assert recorder.wait(30) == 0


def test_a_target_in_its_own_namespaces(dwell, folder, family, sampler):
    require("unshare")
    (folder / "inside").mkdir()
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork"]
    if run([*AS_USER, *unshare, "true"], status=None).returncode:
        pytest.skip("this host refuses user namespaces")
    script = f"mount -t tmpfs none inside && cp {family} inside/only-here && inside/only-here"
    dwell.record(*unshare, "sh", "-c", script, flags=sampler, user=True)
    rows = dwell.report("--by", "function", "--process", "only-here")["rows"]
    work = next(row for row in rows if row["name"] == "work")
    assert work["module"] == "only-here" and work["total"] > 750e6


@pytest.fixture
def setuid(folder, family):
    require_root()
    program = folder / "privileged"
    shutil.copy(family, program)
    program.chmod(0o4755)
    if run([*AS_USER, program, "identity"]).stdout != "0\n":
        pytest.skip("setuid has no effect here")
    return program


def test_a_setuid_child_keeps_its_privilege_and_is_reported(dwell, setuid, sampler):
    done = dwell.record("sh", "-c", f"{setuid} identity 300; true", flags=sampler, user=True)
    assert done.stdout == "0\n"
    assert total_ns(dwell, "[hidden]", "--state", "all") > 200e6
    assert "privileged may not be inspected" in dwell.run("report").stdout


def test_a_stop_that_overlaps_exec_costs_no_privilege(dwell, folder, setuid):
    # Many arguments make exec slow, so that stops often fall inside it.
    launcher = compile_text(folder, "launcher.c", """
        #include "truth.h"
        #include <unistd.h>
        int main(int count, char **words) {
            static char *arguments[20000] = {"privileged", "identity"};
            for (int i = 2; i < 19999; i++) arguments[i] = "0";
            BURN_MS(3);
            return execv(words[count - 1], arguments);
        }""")
    done = dwell.record("sh", "-c", f"for i in $(seq 60); do {launcher} {setuid}; done",
                        flags=["--sampler", "ptrace"], user=True)
    assert done.stdout == "0\n" * 60


def test_a_program_that_is_not_dumpable_is_reported(dwell, family, sampler):
    dwell.record(family, "undumpable", flags=sampler, user=True)
    assert total_ns(dwell, "[hidden]", "--state", "all") > 60e6
    assert "family may not be inspected" in dwell.run("report").stdout


@pytest.mark.alone
def test_leak_sanitizer_still_works(dwell, folder, sampler):
    program = compile_text(folder, "leak.c", '#include "truth.h"\nvoid *volatile kept;\n'
                           "int main(void) { for (int i = 0; i < 3; i++) kept = malloc(77);\n"
                           "    kept = 0; BURN_MS(10); }\n",
                           cc="gcc -O1 -g -fsanitize=address")
    # With no profiler too, it takes some stale word for a pointer to a block once in 500 runs.
    summary = re.compile(r"SUMMARY: AddressSanitizer: (231|154|77) byte\(s\) leaked")
    if not summary.search(run([*AS_USER, program], status=None).stderr):
        pytest.skip("LeakSanitizer does not work here")
    loop = f"for i in $(seq 30); do ASAN_OPTIONS=symbolize=0 {program}; done; true"
    done = dwell.record("sh", "-c", loop, flags=sampler, user=True)
    assert len(summary.findall(done.stderr)) == 30
    assert "WARNING" not in done.stderr and "fatal" not in done.stderr


def leaking_at_depth(folder):
    return compile_text(folder, "leak.c", '#include "truth.h"\n#include <pthread.h>\n'
                        "#include <unistd.h>\nvoid *park(void *unused) { for (;;) pause(); }\n"
                        "void descend(int n) { volatile char page[4096] = {0};\n"
                        "    if (n) descend(n - 1); else BURN_MS(60), exit(0); page[1] = 1; }\n"
                        "int main(int count, char **words) { pthread_t thread;\n"
                        "    if (count > 1) pthread_create(&thread, 0, park, 0);\n"
                        "    descend(60); }\n", cc="gcc -O1 -g -fsanitize=address")


def test_leak_sanitizer_is_doubted_in_a_program_with_threads(dwell, folder, sampler):
    program = leaking_at_depth(folder)
    if run([*AS_USER, program], status=None).returncode:
        pytest.skip("LeakSanitizer does not work here")
    for threads, is_doubted in ("", False), ("two", True):
        loop = f"for i in $(seq 8); do {program} {threads}; done; true"
        dwell.record("sh", "-c", loop, flags=sampler, user=True)
        assert any("LeakSanitizer" in note for note in dwell.info()["notes"]) == is_doubted


@pytest.mark.thorough
def test_leak_sanitizer_works_beside_the_stops_for_a_deep_stack(dwell, folder, perf):
    loop = f"for i in $(seq 200); do {leaking_at_depth(folder)} & ./leak; wait; done"
    assert "fatal" not in dwell.record("sh", "-c", loop, user=True).stderr


def test_exec_while_other_threads_are_being_stopped(dwell, folder, sampler):
    dwell.record(compile_program(folder, "hosts/exec_race.c"), flags=sampler, user=True)
    assert total_ns(dwell, "descend") > 500e6


@pytest.mark.parametrize("device", ["/dev/urandom", "/dev/zero"])
def test_long_reads_of_a_device_come_back_whole(dwell, device):
    done = dwell.record("dd", f"if={device}", "of=/dev/null", "bs=1M", "count=200",
                        flags=["--sampler", "ptrace"], user=True)
    assert done.stderr.startswith("200+0")


def test_a_write_that_a_stop_cuts_short_is_reported(dwell, folder):
    program = compile_text(folder, "writer.c", """
        #include <stdio.h>
        #include <unistd.h>
        int main(void) {
            static char bytes[1 << 22];
            int cut = 0;
            for (int i = 0; i < 100; i++) cut |= write(1, bytes, sizeof bytes) != sizeof bytes;
            fprintf(stderr, "%d", cut);
        }""")
    done = dwell.record("sh", "-c", f"{program} | cat >/dev/null", flags=["--sampler", "ptrace"])
    assert done.stderr == "0" or "return early" in " ".join(dwell.run("report").stdout.split())
