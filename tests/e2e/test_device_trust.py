"""The desk takes nothing on a device's word. A script plays the device, from prepared bytes."""
import pytest

from device_support import RECORDER, script
from names_support import ask, read_names
from sketches import word, write_sketch
from support import BUILD, run

DATA, DATA_END, OPEN, PROFILE, PROFILE_END, EXIT = 1, 2, 11, 12, 13, 16
PRIVATE = "for the desk only"


def message(kind, content=b""):
    return bytes([0xd7, kind]) + len(content).to_bytes(4, "little") + content


def whole_run(profile, host=b"board"):
    return [message(OPEN, b"\x07" + host + b"\0"), message(PROFILE, profile.read_bytes()),
            message(PROFILE_END), message(EXIT, b"\0\0")]


@pytest.fixture
def play(dwell, folder, monkeypatch):
    if not RECORDER.exists():
        pytest.skip(f"{RECORDER} is not built")
    monkeypatch.setenv("DWELL_RECORDERS", str(BUILD))
    version = run([RECORDER, "--version"]).stdout.split()[-1]
    lines = f"@dwell@ cpu {RECORDER.name.split('-')[-1]}\n@dwell@ relay {version} 1\n"
    ssh = script(folder / "ssh", f"cat {folder}/said; cat >/dev/null")

    def record(messages, *flags, **options):
        (folder / "said").write_bytes(lines.encode() + b"".join(messages))
        return dwell.run("record", "--ssh", ssh, "--host", "board", *flags, "true", **options)
    return record


def private_file(path):
    path.write_text(f"{PRIVATE}\n")
    return path


def test_a_source_that_the_device_names_is_not_read_on_the_desk(dwell, folder, play):
    named, brought = private_file(folder / "named.c"), private_file(folder / "brought.c")
    sent = write_sketch(folder, f"source {brought} {word('as on the device')}\n"
                                f"5 user f@{named}:1\n5 user g@{brought}:1")
    assert PRIVATE in dwell.run("report").stdout
    summary = play(whole_run(sent)).stderr
    dwell.run("merge", "profile.dwell", "profile.dwell", "-o", "merged.dwell")
    dwell.run("symbolize", "profile.dwell", "-o", "named.dwell")
    reports = [dwell.run("report", f"{it}.dwell").stdout for it in ("profile", "merged", "named")]
    for text in (summary, *reports):
        assert "named.c:1" in text and "as on the device" in text and PRIVATE not in text
    assert dwell.info()["sources"] == 1


def test_a_runtimes_place_gets_no_file_embedded(folder, play):
    named = folder / "named.scm"
    ask(["elf 0 /bin/true", f"place {named}"], "-o", folder / "sent.dwell")
    private_file(named)
    play(whole_run(folder / "sent.dwell"), "-q")
    names = read_names(folder / "profile.dwell")
    assert names.frames[0][0].file == str(named) and names.sources == {str(named): 0}


def test_no_profile_gets_a_file_shown_that_is_not_source(dwell, folder):
    (folder / "link.c").symlink_to(private_file(folder / "id_key"))
    (folder / "job.py").write_text("def job():\n")
    write_sketch(folder, "".join(f"5 user f@{folder / name}:1\n"
                                 for name in ("id_key", "link.c", "job.py")))
    report = dwell.run("report").stdout
    assert "def job():" in report and PRIVATE not in report


@pytest.mark.parametrize("host, name", [(b"../up", "_._up"), (b"", "_")])
def test_the_devices_name_does_not_choose_the_folder(folder, play, host, name):
    play(whole_run(write_sketch(folder), host), "-q", "-o", "%h.dwell")
    assert (folder / f"{name}.dwell").exists()


@pytest.mark.parametrize("kind", [DATA, DATA_END])
def test_the_device_cannot_write_to_the_input(play, kind):
    assert "garbled" in play([message(kind, b"\0x"), message(EXIT, b"\0\0")], input="",
                             status=125).stderr
