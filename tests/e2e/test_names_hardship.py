"""The namer among damaged files, short limits, other mount namespaces and slow servers."""
import contextlib
import http.server
import os
import random
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from names_support import Conversation, ask, build_id, build_probed, sections, split_debug
from support import require, require_root, run


@pytest.fixture(scope="module")
def healthy(module_folder):
    return build_probed(module_folder)


def ask_with_bystander(commands, healthy, *options, **run_options):
    """Asks about a healthy program too, last, and checks that it did not suffer."""
    answers = ask([*commands, *healthy.commands()], *options, **run_options)
    healthy.check_lines(answers, first=sum(line.startswith("code") for line in commands))
    return answers


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize("section, cc", [
    (".debug_info", "gcc -O2 -g"), (".debug_abbrev", "gcc -O2 -g"), (".debug_line", "gcc -O2 -g"),
    (".debug_info", "gcc -O2 -g -gz")])
def test_bad_dwarf_falls_back_to_symbols_with_one_note(folder, healthy, section, cc):
    probed = build_probed(folder, cc)
    _, offset, size = sections(probed.path)[section]
    overwrite(probed.path, offset, b"\xff" * size)
    answers = ask_with_bystander(probed.commands(), healthy)
    probed.check_functions_only(answers)
    assert len(answers.notes) == 1 and f"{probed.path} is damaged" in answers.notes[0]


@pytest.mark.parametrize("kept_bytes", [0, 3, 100, 9000])
def test_a_cut_file_costs_its_names_with_one_note(folder, healthy, kept_bytes):
    (folder / "cut").write_bytes(healthy.path.read_bytes()[:kept_bytes])
    answers = ask_with_bystander([f"elf 0 {folder}/cut", f"code {healthy.addresses[0]}"], healthy)
    assert answers.name(0) is None and answers.namings[0] == "nothing"
    assert len(answers.notes) == 1 and f"{folder}/cut" in answers.notes[0]


def test_random_damage_costs_nothing_else(folder, healthy):
    generator = random.Random(7)
    original = healthy.path.read_bytes()
    targets = [(offset, size) for _, offset, size in sections(healthy.path).values() if size]
    targets += [(0, 800), (len(original) - 2000, 2000)] * 4
    commands, count = [], 300
    for number in range(count):
        damaged = bytearray(original)
        for offset, size in generator.sample(targets, 3):
            for _ in range(4):
                damaged[offset + generator.randrange(size)] = generator.randrange(256)
        (folder / f"damaged{number}.").write_bytes(damaged)
        commands += [f"elf 0 {folder}/damaged{number}.", *healthy.commands()[1:]]
    answers = ask_with_bystander(commands, healthy, "-p", "5000")
    assert len(answers.namings) == count + 1 and answers.notes
    for number in range(count):
        assert sum(f"/damaged{number}." in note for note in answers.notes) <= 1


def test_a_hang_costs_only_that_images_lines(folder, healthy):
    probed = build_probed(folder, "gcc -O2 -g -gsplit-dwarf")
    (folder / "probe.dwo").unlink()
    os.mkfifo(folder / "probe.dwo")  # libdw waits for ever to open it.
    answers = ask_with_bystander(probed.commands(), healthy, "-p", "1500")
    probed.check_functions_only(answers)
    assert answers.namings == {0: "symbols", 1: "lines"}
    assert len(answers.notes) == 1 and "did not end" in answers.notes[0]


@pytest.mark.parametrize("keep_size", [False, True])
def test_a_file_changed_in_place_gets_no_wrong_names(folder, healthy, keep_size):
    probed = build_probed(folder)
    other = build_probed(folder / "other", "gcc -O0 -g").path.read_bytes()
    with Conversation() as namer:
        namer.say(probed.commands()[0])
        probed.path.write_bytes(other if keep_size else b"")  # An empty one gives SIGBUS.
        namer.say(*probed.commands()[1:], *healthy.commands())
        answers = namer.finish()
    healthy.check_lines(answers, first=len(probed.places))
    assert answers.name(0) is None and answers.namings[0] == "nothing"
    assert len(answers.notes) == 1 and "overwritten" in answers.notes[0]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def helper_of(namer):
    pid = namer.process.pid
    helper = Path("/proc", Path(f"/proc/{pid}/task/{pid}/children").read_text().strip())
    wait_until(lambda: (helper / "comm").read_text() == "dwell-namer\n")
    return helper


def test_a_killed_helper_is_replaced_and_deleted_files_are_still_named(folder):
    probed = build_probed(folder)
    with Conversation() as namer:
        namer.say(*probed.commands()[:3])
        probed.path.unlink()
        helper = helper_of(namer)
        wait_until(lambda: (helper / "stat").read_text().split()[2] == "S")
        os.kill(int(helper.name), signal.SIGKILL)
        namer.say(*probed.commands()[3:])
        answers = namer.finish()
    probed.check_lines(answers)
    assert answers.notes == []


def test_the_helper_holds_no_pipe_and_dies_with_the_recorder(healthy):
    def has_ended():
        with contextlib.suppress(OSError):
            return (helper / "stat").read_text().split()[2] == "Z"
        return True

    with Conversation() as namer:
        namer.say(*healthy.commands())
        helper = helper_of(namer)
        for descriptor in (helper / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                assert not os.readlink(descriptor).startswith("pipe:")
    wait_until(has_ended)


def test_thousands_of_images_with_few_descriptors(healthy):
    count = 3000
    commands = [*healthy.commands()[:2], "exchange"] + healthy.commands()[:2] * (count - 1)
    answers = ask(commands, prefix=["prlimit", "--nofile=32"])
    assert [answers.name(at) for at in range(count)] == ["main"] * count
    assert answers.notes == []


@contextlib.contextmanager
def contained(script):
    """A process that has run `script` in a mount namespace of its own."""
    require_root()
    if run(["unshare", "--mount", "true"], status=None).returncode:
        pytest.skip("mount namespaces are not allowed")
    command = ["unshare", "--mount", "sh", "-ec", f"{script}; echo; read line"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"\n"
        yield process


def test_debug_files_and_sources_in_a_mount_namespace_that_has_ended(folder):
    if not Path("/usr/lib/debug").is_dir():
        pytest.skip("there is no /usr/lib/debug to mount on")
    probed = build_probed(folder / "app")
    identity = build_id(probed.path)
    split_debug(probed.path, folder / f"debug/.build-id/{identity[:2]}/{identity[2:]}.debug",
                link=False)
    (folder / "app").rename(folder / "volume")
    (folder / "app").mkdir()
    script = f"cd {folder}; mount --bind debug /usr/lib/debug; mount --bind volume app"
    with Conversation() as namer:
        with contained(script) as process:
            namer.say(probed.commands(process.pid)[0])
        namer.say(*probed.commands()[1:])
        answers = namer.finish()
    probed.check_lines(answers)
    assert f"{folder}/app/src/first.c" in answers.sources


@contextlib.contextmanager
def debuginfod(folder, files, stall=False):
    """Serves `files` by their URL's ending on a local port. Yields the environment to use it."""
    released = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if stall:
                released.wait()
                return
            found = [data for ending, data in files.items() if self.path.endswith(ending)]
            body = found[0] if found else b""
            self.send_response(200 if found else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    require("debuginfod-find")  # Which stands for the client library.
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                   "DEBUGINFOD_CACHE_PATH": str(folder / "cache")}
        finally:
            released.set()
            server.shutdown()


def test_debuginfod_gives_debug_files_shared_files_and_sources(folder):
    require("dwz")
    probed = build_probed(folder / "app")
    shutil.copy(probed.path, folder / "twin")
    run(["dwz", "-m", folder / "app/shared", probed.path, folder / "twin"])
    files = {f"{build_id(path)}/debuginfo": path.read_bytes()
             for path in (probed.path, folder / "app/shared")}
    files["first.c"] = b"served"
    run(["strip", probed.path])
    (folder / "app/shared").unlink()
    shutil.rmtree(folder / "app/src")
    assert probed.ask().frames == {}
    with debuginfod(folder, files) as environment:
        answers = probed.ask(env=environment)
    probed.check_lines(answers)
    assert (answers.sources, answers.notes) == ({f"{folder}/app/src/first.c": 6}, [])


def test_debuginfod_is_not_believed_about_another_build(folder, healthy):
    probed = build_probed(folder, "gcc -O1")
    with debuginfod(folder, {"debuginfo": healthy.path.read_bytes()}) as environment:
        answers = probed.ask(env=environment)
    probed.check_functions_only(answers)
    assert len(answers.notes) == 1 and "another build" in answers.notes[0]


def test_a_silent_server_is_given_up_on(folder, healthy):
    probed = build_probed(folder, "gcc -O2")
    with debuginfod(folder, {}, stall=True) as environment:
        answers = ask_with_bystander(probed.commands(), healthy, env=environment)
    probed.check_functions_only(answers)
    assert next(iter(answers.frames)) == len(probed.places)  # The bystander did not wait.
    assert "waiting for the debuginfod server" in answers.messages
    assert len(answers.notes) == 1 and "did not answer" in answers.notes[0]


def test_interrupting_a_download_keeps_the_names_at_hand(folder):
    probed = build_probed(folder, "gcc -O2")
    with debuginfod(folder, {}, stall=True) as environment, Conversation(env=environment) as namer:
        namer.say(*probed.commands())
        namer.end_input()
        # Any sooner, the helper may still be reading, and Ctrl-C skips that too.
        assert "waiting for the debuginfod server" in namer.process.stderr.readline()
        namer.process.send_signal(signal.SIGINT)
        answers = namer.finish()
    probed.check_functions_only(answers)
    assert len(answers.notes) == 1 and "interrupted" in answers.notes[0]
