"""Storms of threads, processes and libraries, and a long recording of a server."""
import contextlib
import resource
import socket
import statistics
import time
from pathlib import Path

import pytest

from processes import started, wait_until
from strain_support import IS_FULL, build_programs, footprint, full_only, sized
from support import require

LIVES = sized(48, 5000)


@pytest.fixture(scope="module")
def storm(module_folder):
    return build_programs(module_folder, "storm")


def weather(dwell, storm, sampler, kind):
    """Records a storm with few descriptors to spare. Returns its CPU time and peak footprint."""
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    command = dwell.command("record", "-q", "-o", dwell.folder / "profile.dwell", *sampler,
                            storm, kind, LIVES, user=True)
    with started(command, cwd=storm.parent, preexec_fn=limit) as recorder:
        seen = [footprint(recorder.pid)]
        while recorder.poll() is None:
            seen.append(footprint(recorder.pid))
            time.sleep(sized(0.01, 0.2))
        output, errors = recorder.communicate()
    assert (recorder.returncode, errors) == (0, "")
    return int(output), max(at.megabytes for at in seen), max(at.descriptors for at in seen)


def check_sides(dwell, *selectors, wrong):
    for stack in dwell.folded("--state", "all", *selectors):
        assert not wrong(set(stack)), stack


@pytest.mark.parametrize("kind", ["threads", "forks", "dlopen"])
def test_a_storm_of(dwell, storm, sampler, kind):
    cpu_ns, megabytes, descriptors = weather(dwell, storm, sampler, kind)
    info = dwell.info()
    running_ns = dwell.report("--state", "running")["total"]
    print(f"\n{LIVES} {kind}, {sampler[1]}: {megabytes:.0f} MB, {descriptors} descriptors, "
          f"{info['threads']} threads, {info['samples']} samples, {info['lost']} lost, "
          f"{info['incomplete']} incomplete, {running_ns / cpu_ns:.1%} of the CPU time",
          info["notes"])
    assert info["finished"] and megabytes < 64 and descriptors < 600

    # A starved recorder may miss that a short storm has begun; see ptrace_maps_are_unsteady.
    if IS_FULL or (sampler[1], kind) != ("ptrace", "dlopen"):
        check_sides(dwell, wrong=lambda names: {"from_left", "in_right"} <= names
                    or {"from_right", "in_left"} <= names)
    if kind != "dlopen" and IS_FULL:
        check_sides(dwell, "--thread", "left", wrong=lambda names: "in_right" in names)
        check_sides(dwell, "--thread", "right", wrong=lambda names: "in_left" in names)
    if sampler[1] == "perf" and not info["lost_ns"]:
        assert info["threads"] == 1 + (kind != "dlopen") * LIVES
    if not IS_FULL:
        return
    callers = dwell.report("--by", "function", "--state", "running", "--focus", "from_*")["rows"]
    assert sum(row["self_percent"] for row in callers if row["name"].startswith("in_")) > 90, (
        callers[:8])
    owned_up = info["lost_ns"] or any("CPU time" in note for note in info["notes"])
    assert running_ns > 0.9 * cpu_ns or owned_up
    assert running_ns < 1.2 * cpu_ns


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def connect(port):
    with contextlib.suppress(ConnectionRefusedError):
        return socket.create_connection(("127.0.0.1", port), timeout=60)


def exchange(client, commands):
    client.sendall("\r\n".join([*commands, "ECHO finished", ""]).encode())
    answer = b""
    while not answer.endswith(b"finished\r\n"):
        more = client.recv(1 << 16)
        assert more, "the server has gone"
        answer += more
    assert b"-ERR" not in answer


def load(client, seconds, recorder):
    """A batch every 20 ms at most, on 5,000 keys. Returns the footprint of each second."""
    seen, key, began = [], 0, time.monotonic()
    while (elapsed := time.monotonic() - began) < seconds:
        commands = []
        for _ in range(100):
            key = (key + 7919) % 5000
            commands += [f"SET s{key} {'x' * (1 + key % 200)} EX 3", f"GET s{key // 2}",
                         f"ZADD board {elapsed} m{key}", f"LPUSH l{key % 50} {key}",
                         f"LTRIM l{key % 50} 0 99", f"HINCRBY h{key % 20} f{key % 300} 1"]
        exchange(client, [*commands, "ZRANGE board 0 200 WITHSCORES", f"SORT l{key % 50}"])
        if elapsed >= len(seen):
            seen.append(footprint(recorder))
        time.sleep(0.02)
    return seen


@full_only
def test_ten_minutes_on_redis(dwell, folder, sampler):
    require("redis-server")
    port = free_port()
    server = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--logfile",
              "log", "--pidfile", "pid"]
    with started(dwell.command("record", "-q", *sampler, *server, user=True),
                 cwd=folder) as recorder:
        wait_until(lambda: connect(port), "the server listens")
        listening = time.monotonic()
        with connect(port) as client:
            seen = load(client, 600, recorder.pid)
            pid = int((folder / "pid").read_text())
            threads = {int(path.name) for path in Path(f"/proc/{pid}/task").iterdir()}
            cpu_ns = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])
            life_ns = (time.monotonic() - listening) * 1e9
            client.sendall(b"SHUTDOWN NOSAVE\r\n")
            assert recorder.wait(120) == 0

    minutes = [statistics.median(at.megabytes for at in seen[start:start + 60])
               for start in range(0, len(seen) - 30, 60)]
    rows = {row["tid"]: row for row in dwell.report("--by", "thread", "--state", "all")["rows"]}
    running_ns = dwell.report("--thread", pid, "--state", "running")["total"]
    info, main = dwell.info(), dwell.info("--thread", pid)
    print(f"\n{sampler[1]}: MB by minute {[round(megabytes, 1) for megabytes in minutes]}, "
          f"{seen[-1].descriptors} descriptors, {info['samples']} samples, {info['lost']} lost, "
          f"{info['incomplete']} incomplete, {(folder / 'profile.dwell').stat().st_size} bytes, "
          f"weights {[round(rows[tid]['total'] / life_ns, 4) for tid in threads]} of each life, "
          f"running {running_ns / cpu_ns:.3f} of the kernel's count")
    # Each stack is kept once, and rare ones keep turning up.
    assert minutes[-1] < minutes[len(minutes) // 2] * 1.1 + 1
    assert seen[-1].descriptors <= seen[60].descriptors + 5
    for tid in threads:
        assert rows[tid]["total"] == pytest.approx(life_ns, rel=0.01)
    assert 0.9 * cpu_ns - main["lost_ns"] < running_ns < 1.1 * cpu_ns
