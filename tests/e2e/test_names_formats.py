"""Functions, inlined calls and lines, in every form that toolchains give them."""
import ctypes
import re
import shutil
from pathlib import Path

import pytest

from names_support import ask, build_id, build_probed, sections, split_debug, symbol_addresses
from support import M32_HEADERS, compile_text, require, run, thorough

GC = "-ffunction-sections -Wl,--gc-sections"
VARIANTS = [
    "gcc -O2 -g", "gcc -O2 -gdwarf-4", "gcc -O2 -g -flto", "gcc -O2 -g -gsplit-dwarf",
    "gcc -O2 -g -m32 -gz", f"gcc -O2 -g {GC}", "clang -O2 -g", f"clang -O2 -g {GC} -fuse-ld=lld",
    *thorough("gcc -O0 -g", "gcc -O2 -g -gdwarf64", "gcc -O2 -gdwarf-4 -gsplit-dwarf",
              "gcc -O2 -g -gz", "gcc -O2 -g -no-pie", "gcc -O2 -g -static", "gcc -O2 -g -m32",
              f"gcc -O2 -g {GC} -fuse-ld=gold", "gcc -O2 -g -fuse-ld=mold", "clang -O0 -g",
              "clang -O2 -gdwarf-4", "clang -O2 -g -gsplit-dwarf",
              "clang -O2 -g -flto=thin -fuse-ld=lld"),
]


def require_toolchain(cc, folder):
    require(cc.split()[0], *(f"ld.{linker}" for linker in re.findall(r"-fuse-ld=(\w+)", cc)))
    if "-m32" in cc and run(["gcc", "-m32", *M32_HEADERS, "-xc", "-", "-o", folder / "empty"],
                            status=None, input="#include <errno.h>\nint main(void) {}").returncode:
        pytest.skip("gcc cannot build 32-bit programs")


def identities(answers, name):
    """The report's rows for the functions of one name."""
    return {(frame.symbol, frame.function_file) for frames in answers.frames.values()
            for frame in frames if frame.name == name}


@pytest.mark.parametrize("cc", VARIANTS)
def test_lines_and_inlined_calls(folder, cc):
    require_toolchain(cc, folder)
    probed = build_probed(folder, cc)
    answers = probed.ask()
    probed.check_lines(answers)
    assert (answers.namings, answers.notes) == ({0: "lines"}, [])
    for name, file in [("both_ways", "first.c"), ("first_unit", "first.c"),
                       ("specialised", "first.c"), ("in_header", "probe.h")]:
        assert identities(answers, name) == {(name, str(folder / "src" / file))}
    assert len(identities(answers, "namesake")) == 2
    files = [folder / "src" / name for name in ("probe.c", "probe.h", "first.c", "second.c")]
    assert answers.sources == {str(file): file.stat().st_size for file in files}


def test_a_file_has_one_path_when_only_the_compiler_maps_it(folder):
    """As in Debian's builds with LTO. The linker does not get what is passed with -Wp."""
    answers = build_probed(folder, f"gcc -O2 -g -flto -Wp,-fdebug-prefix-map={folder}=.").ask()
    for name, file in [("first_unit", "first.c"), ("in_header", "probe.h")]:
        assert identities(answers, name) == {(name, str(folder / "src" / file))}


@pytest.mark.parametrize("cc", ["gcc -O2 -g", "gcc -O2 -g -flto", "clang -O2 -g"])
def test_cxx_names(folder, cc):
    require("g++")
    probed = build_probed(folder, cc, first="classes.cc", flags="-lstdc++")
    answers = probed.ask()
    probed.check_lines(answers)
    (symbol, _), = identities(answers, "shapes::Hidden::both_ways")
    assert symbol in symbol_addresses(probed.path)
    assert [symbol for symbol, _ in identities(answers, "shapes::Grid::Grid")] in (
        ["_ZN6shapes4GridC2EPK5place"], ["_ZN6shapes4GridC1EPK5place"])


def test_a_location_without_a_line_gets_only_its_function(folder):
    probed = build_probed(folder)
    probed.check_functions_only(ask(probed.commands(kind="function")))


@pytest.mark.parametrize("linker", ["bfd", "lld", *thorough("gold", "mold")])
def test_without_debug_information(folder, linker):
    require(f"ld.{linker}")
    probed = build_probed(folder, f"gcc -O2 -fuse-ld={linker}")
    assert {"first_unit.cold", "specialised.constprop.0"} <= set(symbol_addresses(probed.path))
    answers = probed.ask()
    probed.check_functions_only(answers)
    assert answers.namings == {0: "symbols"}
    assert len(identities(answers, "first_unit")) == 1
    assert identities(answers, "namesake") == {("namesake", "first.c"), ("namesake", "second.c")}


def test_a_linked_in_library_with_lines_does_not_pass_for_the_program(folder):
    compile_text(folder, "tiny.c", "void tiny(void) {}", flags="-c", name="tiny.o")
    probed = build_probed(folder, "gcc -O2", flags="tiny.o")
    assert probed.ask().namings == {0: "symbols"}
    tiny = symbol_addresses(probed.path)["tiny"]
    assert ask([*probed.commands(), f"code {tiny}"]).namings == {0: "lines"}


def test_namesakes_in_files_of_one_name_stay_apart(folder):
    for part in "ab":
        (folder / part).mkdir()
        (folder / part / "util.c").write_text(f"static void f(void) {{}} void *{part} = f;")
    program = compile_text(folder, "main.c", "int main() {}", cc="gcc", flags="a/util.c b/util.c")
    addresses = re.findall(r"(\w+) t f\n", run(["nm", program]).stdout)
    answers = ask([f"elf 0 {program}", *(f"code 0x{address}" for address in addresses)])
    assert len(identities(answers, "f")) == 2


def test_stripped_code_never_takes_a_neighbours_name(folder):
    probed = build_probed(folder, flags="-rdynamic")
    cold = symbol_addresses(probed.path)["first_unit.cold"]
    run(["strip", probed.path])
    answers = ask([*probed.commands(), f"code {cold}"])
    assert answers.namings == {0: "exports"}
    for at, places in enumerate(probed.places):
        exported = places[0][0] in ("main", "first_unit", "second_unit")
        assert answers.name(at) in ((places[0][0], None) if exported else (None,))
    assert answers.name(0) == "main" and answers.name(len(probed.places)) is None


def test_assembly_without_sizes(folder):
    program = compile_text(folder, "main.c", r"""
        __asm__(".globl bare\nbare: nop\nloop: nop\nnop\nret\n"
                ".type sized, @function\nsized: nop\nret\n.size sized, 2\nnop\nret");
        int main() {}""", cc="gcc")
    bare, sized = (symbol_addresses(program)[name] for name in ("bare", "sized"))
    answers = ask([f"elf 0 {program}", f"code {bare + 2} {bare}", f"code {bare + 2}",
                   f"code {sized + 1}", f"code {sized + 3} {sized + 2}"])
    assert [answers.name(at) for at in range(4)] == ["bare", None, "sized", None]


@pytest.mark.parametrize("packing", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(folder, packing):
    probed = build_probed(folder)
    size = probed.path.stat().st_size
    if run(["objcopy", f"--compress-debug-sections={packing}", probed.path], status=None).stderr:
        pytest.skip(f"objcopy cannot compress with {packing}")
    assert probed.path.stat().st_size < size
    probed.check_lines(probed.ask())


@pytest.mark.parametrize("identity", ["sha1", "none"])
@pytest.mark.parametrize("place", ["program.debug", ".debug/program"])
def test_debug_link_is_followed_only_to_the_same_build(folder, place, identity):
    flags = f"-Wl,--build-id={identity}"
    probed = build_probed(folder, flags=flags)
    split_debug(probed.path, folder / place)
    answers = probed.ask()
    probed.check_lines(answers)
    assert answers.notes == []

    other = build_probed(folder / "other", "gcc -O1 -g", flags=flags)
    split_debug(other.path, folder / place)
    answers = probed.ask()
    assert answers.frames == {} and answers.namings == {0: "exports"}
    assert len(answers.notes) == 1 and "another build" in answers.notes[0]


@pytest.mark.parametrize("form", [[], ["--dwarf-5"]])
def test_dwz(folder, form):
    require("dwz")

    def build(place, cc):
        probed = build_probed(place, cc)
        shutil.copy(probed.path, place / "twin")
        run(["dwz", *form, "-m", "shared.debug", "-r", "program", "twin"], cwd=place)
        return probed

    probed = build(folder, "gcc -O2 -g")
    probed.check_lines(probed.ask())
    build(folder / "other", "gcc -O1 -g")
    shutil.copy(folder / "other" / "shared.debug", folder)
    answers = probed.ask()
    probed.check_functions_only(answers)
    assert len(answers.notes) == 1 and "another build" in answers.notes[0]


def test_a_missing_dwo_file_costs_only_inlined_calls(folder):
    probed = build_probed(folder, "gcc -O2 -g -gsplit-dwarf")
    (folder / "first.dwo").unlink()
    answers = probed.ask()
    for at, places in enumerate(probed.places):
        assert answers.name(at) == places[0][0]
        assert answers.frames[at][-1].line == places[-1][2]
    assert len(answers.notes) == 1 and "first.dwo" in answers.notes[0]


def test_mini_debug_info(folder):
    require("xz")
    probed = build_probed(folder)
    split_debug(probed.path, folder / "mini", link=False)
    run(["objcopy", "--strip-debug", folder / "mini"])
    run(["xz", folder / "mini"])
    run(["objcopy", "--add-section", f".gnu_debugdata={folder}/mini.xz", probed.path])
    answers = probed.ask()
    probed.check_functions_only(answers)
    assert answers.namings == {0: "symbols"}


@pytest.mark.parametrize("options", [
    "", "-Wl,-z,now", "-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=gold", "-fuse-ld=lld",
    "-fuse-ld=lld -fcf-protection -Wl,-z,force-ibt", "-fuse-ld=mold", "-static", "-m32",
    "-m32 -no-pie -fno-pie", "-m32 -fuse-ld=mold"])
def test_plt_stubs(folder, options):
    require_toolchain(f"gcc {options}", folder)
    program = compile_text(folder, "main.c", """
        #include <string.h>
        void *volatile taken;
        char *call_strchr(char *text) { return strchr(text, 'a'); }
        char *call_strrchr(char *text) { taken = strrchr; return strrchr(text, 'a'); }
        int main() {}""", cc=f"gcc -O0 -fno-builtin {options}")
    for name in ("strchr", "strrchr"):
        listing = run(["objdump", f"--disassemble=call_{name}", program]).stdout
        stub = int(re.findall(r"call +([0-9a-f]+) <", listing)[-1], 16)
        answers = ask([f"elf 0 {program}", f"code {stub}", f"code {stub + 5}"])
        assert [answers.name(0), answers.name(1)] == [f"{name}@plt"] * 2
    if "ibt" in options:
        start, _, size = sections(program)[".plt"]
        lazy = ask([f"elf 0 {program}", *(f"code {at}" for at in range(start, start + size, 16))])
        assert "strchr@plt" in map(lazy.name, lazy.frames)


def libc_with_debug_file():
    libc = re.search(r"/\S+/libc\.so\.6", Path("/proc/self/maps").read_text())[0]
    identity = build_id(libc)
    if not Path(f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug").exists():
        pytest.skip("the C library's debug file is not installed")
    return libc


def test_the_c_library_has_the_names_that_people_know():
    libc = libc_with_debug_file()
    names = ["read", "write", "malloc", "free", "puts", "syscall", "pthread_mutex_lock", "poll"]
    exports = run(["nm", "-D", libc]).stdout
    addresses = [re.search(rf"(\w+) \w {name}@@", exports)[1] for name in names]
    answers = ask([f"elf 0 {libc}", *(f"code 0x{address}" for address in addresses)])
    assert [answers.name(at) for at in range(len(names))] == names
    assert all(frames[0].line for frames in answers.frames.values())


def test_an_image_without_section_headers_is_named_by_its_build_id(folder):
    libc = libc_with_debug_file()
    contents = bytearray(Path(libc).read_bytes())
    contents[40:48], contents[60:64] = bytes(8), bytes(4)  # e_shoff, e_shnum, e_shstrndx
    (folder / "copy").write_bytes(contents)
    address = re.search(r"(\w+) T malloc@@", run(["nm", "-D", libc]).stdout)[1]
    answers = ask([f"elf 0 {folder}/copy", f"code 0x{address}"])
    assert (answers.name(0), answers.namings, answers.notes) == ("malloc", {0: "lines"}, [])


def test_the_vdso(folder):
    start, end = (int(number, 16) for number in
                  re.search(r"(\w+)-(\w+) .*\[vdso]", Path("/proc/self/maps").read_text()).groups())
    (folder / "vdso").write_bytes(ctypes.string_at(start, end - start))
    listing = run(["objdump", "--disassemble=__vdso_clock_gettime", folder / "vdso"]).stdout
    first, body = re.search(r"(\w+) <\S+>:\n((?:.+\n)+)", listing).groups()
    jump = re.search(r"jmp +(\w+)", body) if body.count("\n") < 6 else None
    inside = int(jump[1] if jump else first, 16)
    answers = ask(["vdso", f"code 0x{first}", f"code {inside + 1} {inside}"])
    assert [answers.name(0), answers.name(1)] == ["clock_gettime"] * 2


def test_kernel_functions():
    listed = re.search(r"(\w+) T vfs_read\n", Path("/proc/kallsyms").read_text())
    address = int(listed[1], 16)
    answers = ask(["kernel", f"code {address + 9}", "code 0xffffffffffffff00"])
    if address:
        assert (answers.name(0), answers.name(1), answers.notes) == ("vfs_read", None, [])
    else:
        assert answers.frames == {} and "kallsyms" in answers.notes[0]


LANGUAGES = {
    "rust": ("main.rs", "rustc -O -g main.rs", "5outer", ["main::work::outer", "main::work::inner"],
             """mod work {
                #[inline(always)] fn inner(p: *mut u32) { unsafe { p.write_volatile(*p * 7) } }
                #[inline(never)] pub fn outer(p: *mut u32) { inner(p) }
            }
            fn main() { work::outer(&mut (std::env::args().count() as u32)) }"""),
    "go": ("main.go", "go build -o main main.go", "main.cold", ["main.cold", "main.(*T).inner"],
           """package main; type T struct{ n int }
           func (t *T) inner() { t.n *= 77 }
           /**/ func cold(t *T) { defer func() {}(); t.inner() }
           func main() { cold(&T{}) }"""),
    "fortran": ("main.f90", "gfortran -O2 -g main.f90 -o main", "MOD_outer",
                ["work::outer", "work::inner"],
                """module work; private; public outer; contains
                subroutine inner(n); n = n * 77; end subroutine
                subroutine outer(n); call inner(n); end subroutine
                end module
                program p; use work; read *, n; call outer(n); print *, n; end program"""),
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_other_languages(folder, language):
    file, command, symbol_part, names, text = LANGUAGES[language]
    require(command.split()[0])
    (folder / file).write_text(text + "\n")
    run(command.split(), cwd=folder)
    addresses = symbol_addresses(folder / "main")
    start = addresses[min((symbol for symbol in addresses if symbol_part in symbol), key=len)]
    commands = [f"elf 0 {folder}/main", *(f"code {start + offset}" for offset in range(96))]
    found = [[(frame.name, frame.file, frame.line) for frame in frames[:2]]
             for frames in ask(commands).frames.values()]
    assert [(names[0], str(folder / file), 3), (names[1], str(folder / file), 2)] in found
    run(["objcopy", "--strip-debug", folder / "main"])
    assert ask(commands[:2]).name(0) == names[0]
