"""Naming afterwards gives what naming the unstripped binary gives, from files in any place."""
import os
import shutil
from dataclasses import dataclass

import pytest

from names_support import (Answers, ask, build_id, build_probed, name_as_a_stream, read_names,
                           sections, split_debug, symbol_addresses)
from support import compile_text, require, run, thorough


@dataclass
class Shipped:
    """A stripped program that was profiled and is gone, and the build that it came from."""

    built: object
    commands: list
    profile: object
    expected: Answers
    stripped: object

    def check(self, answers):
        assert (answers.frames, answers.sources) == (self.expected.frames, self.expected.sources)
        assert sorted(answers.code) == sorted(self.expected.code)
        assert (answers.namings, answers.notes) == ({0: "lines"}, [])


def ship(folder, built, addresses, strip="strip"):
    commands = [*(f"code {address}" for address in addresses),
                f"hot {symbol_addresses(built)['main']}"]
    expected = ask([f"elf 0 {built}", *commands])
    assert len(expected.code) == 1 and len(expected.frames) == len(addresses)
    on_device, profile = folder / "on-device", folder / "device.dwell"
    run([strip, built, "-o", on_device])
    assert ask([f"elf 0 {on_device}", *commands], "-o", profile).namings == {0: "exports"}
    return Shipped(built, commands, profile, expected, on_device.rename(folder / "stripped"))


def ship_probed(folder, cc="gcc -O2 -g", **options):
    probed = build_probed(folder / "build", cc, **options)
    return ship(folder, probed.path, probed.addresses)


@pytest.fixture(scope="module")
def shipped(module_folder):
    return ship_probed(module_folder)


@pytest.fixture
def symbols(folder):
    (folder / "symbols").mkdir()
    return folder / "symbols"


def symbolize(dwell, profile, *folders, flags=(), **options):
    """The result's names, and what dwell said."""
    words = [word for each in folders for word in ("--symbols", each)]
    done = dwell.run("symbolize", profile, *words, *flags, "-o", "named.dwell", **options)
    return read_names(dwell.folder / "named.dwell"), done.stderr


def place(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, target)


def keep_debug(program, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    run(["objcopy", "--only-keep-debug", program, target])


def test_the_unstripped_copy_is_found_in_a_hostile_tree(dwell, folder, symbols, shipped):
    place(shipped.stripped, symbols / "on-device")
    place(shipped.built, symbols / "a b" / "c" / "any name.txt")
    (symbols / "cut").write_bytes(shipped.built.read_bytes()[:2000])
    (symbols / "empty").touch()
    os.mkfifo(symbols / "on-device.debug")
    for name, target in {"self": "self", "here": ".", "up": "..", "root": "/", "proc": "/proc",
                         "zero": "/dev/zero", "nowhere": "/no/such/file"}.items():
        (symbols / name).symlink_to(target)
    answers, said = symbolize(dwell, shipped.profile, "symbols")
    shipped.check(answers)
    assert "from symbols/a b/c/any name.txt\n" in said


def test_a_file_in_a_usual_place_does_not_wait_for_the_walk(folder, symbols, shipped):
    place(shipped.built, symbols / "on-device")
    # The first image has nothing in the folder, so all of it is walked for that one.
    start = symbol_addresses(shipped.built)["main"]
    program = place(shipped.stripped, folder / "on-device")
    answers = ask(["vdso", "code 0x900", f"elf 0 {program}", f"code {start}"], "-s", symbols)
    assert list(answers.namings) == [1, 0] and answers.name(1) == "main"


def test_a_debug_file_alone_gives_the_stored_code_its_lines(dwell, symbols, shipped):
    keep_debug(shipped.built, symbols / "x")
    shipped.check(symbolize(dwell, shipped.profile, symbols)[0])


@pytest.mark.parametrize("way", ["link to a file", "link to a folder", "one file", "sysroot"])
def test_links_are_followed(dwell, folder, symbols, shipped, way):
    hex_id = build_id(shipped.built)
    if way == "sysroot":
        keep_debug(shipped.built, symbols / "opt" / "store" / "file")
        link = symbols / "usr/lib/debug/.build-id" / hex_id[:2] / f"{hex_id[2:]}.debug"
        link.parent.mkdir(parents=True)
        link.symlink_to("/opt/store/file")
    else:
        (symbols / "link").symlink_to(shipped.built.parent if "folder" in way else shipped.built)
    given = symbols / "link" if way == "one file" else symbols
    shipped.check(symbolize(dwell, shipped.profile, given)[0])


def test_another_build_is_listed_and_not_used(dwell, folder, symbols, shipped):
    content = bytearray(shipped.built.read_bytes())
    content[content.index(bytes.fromhex(build_id(shipped.built))) + 19] ^= 1
    (symbols / "on-device").write_bytes(content)
    answers, said = symbolize(dwell, shipped.profile, "symbols")
    before = read_names(shipped.profile)
    assert (answers.frames, answers.namings, answers.code) == (
        before.frames, before.namings, before.code)
    assert f"(build id {build_id(shipped.built)}): symbols/on-device is another build" in said
    assert "not found" in symbolize(dwell, shipped.profile)[1]


def test_a_name_is_never_replaced_by_a_poorer_one(dwell, folder, symbols, shipped):
    ask([f"elf 0 {shipped.built}", *shipped.commands], "-o", folder / "full.dwell")
    run(["strip", "--strip-debug", shipped.built, "-o", symbols / "symbols-only"])
    shipped.check(symbolize(dwell, "full.dwell", symbols)[0])
    answers, said = symbolize(dwell, shipped.profile, symbols)
    assert answers.namings == {0: "symbols"} and "symbols-only has no debug information" in said
    (folder / "named.dwell").rename(folder / "half.dwell")
    shipped.check(symbolize(dwell, "half.dwell", shipped.built.parent)[0])


@pytest.mark.parametrize("kind", ["binary", "debug file", "nothing"])
def test_a_stream_that_comes_in_drops(symbols, shipped, kind):
    if kind != "nothing":
        (place if kind == "binary" else keep_debug)(shipped.built, symbols / "x")
    answers = name_as_a_stream(shipped.profile, "-s", symbols)
    if kind == "nothing":
        assert answers == read_names(shipped.profile)
    else:
        shipped.check(answers)


def test_the_recorder_takes_symbols_too(symbols, shipped):
    keep_debug(shipped.built, symbols / "x")
    shipped.check(ask([f"elf 0 {shipped.stripped}", *shipped.commands], "-s", symbols))


def test_without_a_build_id_the_contents_are_the_proof(dwell, folder, symbols):
    shipped = ship_probed(folder, flags="-Wl,--build-id=none")
    content = bytearray(shipped.built.read_bytes())
    content[sections(shipped.built)[".text"][1] + 40] ^= 1
    (symbols / "on-device").write_bytes(content)
    assert "is another build" in symbolize(dwell, shipped.profile, symbols)[1]
    place(shipped.built, symbols / "right")
    shipped.check(symbolize(dwell, shipped.profile, symbols)[0])
    shipped.check(name_as_a_stream(shipped.profile, "-s", symbols))

    linked = folder / "linked"
    place(shipped.built, linked)
    split_debug(linked, folder / "debug" / "name")
    (folder / "debug" / "name").rename(folder / "debug" / "renamed")
    ask([f"elf 0 {linked}", *shipped.commands], "-o", folder / "linked.dwell")
    linked.unlink()
    shipped.check(symbolize(dwell, "linked.dwell", folder / "debug")[0])


@pytest.mark.parametrize("cc", ["gcc -O2 -g", *thorough("gcc -O2 -gdwarf-4", "clang -O2 -g")])
def test_moved_dwo_files(dwell, folder, symbols, cc):
    shipped = ship_probed(folder, f"{cc} -gsplit-dwarf")
    place(shipped.built, symbols / "program")
    for path in shipped.built.parent.glob("*.dwo"):
        path.rename(folder / path.name)
    answers, said = symbolize(dwell, shipped.profile, symbols)
    assert len(answers.notes) == 1 and ".dwo is missing" in said
    (folder / "named.dwell").rename(folder / "half.dwell")
    # Each goes by the name of another.
    names = sorted(path.name for path in folder.glob("*.dwo"))
    for name, other in zip(names, names[1:] + ["renamed"]):
        (folder / name).rename(symbols / other)
    shipped.check(symbolize(dwell, "half.dwell", symbols)[0])


@pytest.mark.parametrize("flags", ["", *thorough("--dwarf-5")])
def test_a_moved_dwz_file(dwell, folder, symbols, shipped, flags):
    require("dwz")
    copies = [place(shipped.built, symbols / name) for name in ("one", "two")]
    run(["dwz", *flags.split(), "-m", folder / "shared", "-M", "/usr/lib/debug/.dwz/x", *copies])
    assert "dwz" in symbolize(dwell, shipped.profile, symbols)[1]
    (folder / "shared").rename(symbols / "anything")
    shipped.check(symbolize(dwell, shipped.profile, symbols)[0])


@pytest.mark.thorough
def test_sources_are_found_in_the_sysroot_or_by_a_map(dwell, folder, symbols):
    shipped = ship_probed(folder)
    source = folder / "build" / "src"
    place(shipped.built, symbols / "program")
    source.rename(folder / "moved")
    assert not symbolize(dwell, shipped.profile, symbols)[0].sources
    mapped = ["--source-map", f"{source}={folder / 'moved'}"]
    shipped.check(symbolize(dwell, shipped.profile, symbols, flags=mapped)[0])
    shutil.copytree(folder / "moved", symbols / source.relative_to("/"))
    shipped.check(symbolize(dwell, shipped.profile, symbols)[0])
    assert not symbolize(dwell, shipped.profile, symbols, flags=["--no-sources"])[0].sources


FOREIGN = """
static inline int twice(volatile int *x) { return *x + *x; }
__attribute__((noinline)) int leaf(volatile int *x) { return twice(x) * 3; }
int main(void) { volatile int x = 1; return leaf(&x) + twice(&x); }
"""


@pytest.mark.parametrize("keep", [place, *thorough(keep_debug)])
def test_a_profile_of_arm64_code(dwell, folder, symbols, keep):
    require("ld.lld")
    flags = "-nostdlib -static -fuse-ld=lld -Wl,-e,main,--build-id"
    built = compile_text(folder, "foreign.c", FOREIGN, cc="clang --target=aarch64-linux-gnu -O2 -g",
                         flags=flags)
    starts = symbol_addresses(built)
    commands = [*(f"code {starts[name] + at}" for name in ("leaf", "main") for at in (0, 4, 8)),
                f"hot {starts['main']}"]
    expected = ask([f"elf 0 {built}", *commands])
    assert "twice" in {frames[-1].name for frames in expected.frames.values()} and expected.code
    # The host's strip does not know this CPU, so the linker does it, under the same id.
    bare = compile_text(folder, "foreign.c", FOREIGN, cc="clang --target=aarch64-linux-gnu -O2",
                        flags=f"{flags}=0x{build_id(built)} -s", name="bare")
    ask([f"elf 0 {bare}", *commands], "-o", folder / "device.dwell")
    bare.unlink()
    if keep is place:
        place(built, symbols / "x")
    else:
        require("aarch64-linux-gnu-objcopy")
        run(["aarch64-linux-gnu-objcopy", "--only-keep-debug", built, symbols / "x"])
    Shipped(built, commands, None, expected, None).check(
        symbolize(dwell, "device.dwell", symbols)[0])
