"""Installing and packing, and what is installed besides the program."""
import os
import re
import shlex
import shutil

import pytest

from device_support import RECORDER, shell_device
from support import BUILD, ROOT, Dwell, compile_text, require, run
from view_support import viewing

PROGRAM = """#include <dwell.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
void *volatile kept;
int main(void) {
    DWELL_REGION("all");
    kept = malloc(30 << 20);
    puts(getenv("LD_PRELOAD") ? getenv("LD_PRELOAD") : "");
    fflush(stdout);
    if (system("cat /proc/$PPID/maps")) return 1;
    usleep(200000);
}
"""


def help_of(dwell):
    """Maps each command to the long options in its --help."""
    names = re.findall(r"^  (\w+) {2,}", dwell.run("--help").stdout, re.MULTILINE)
    assert "record" in names
    return {name: set(re.findall(r"^  (?:-\w, | {4})(--[\w-]+)", dwell.run(name, "--help").stdout,
                                 re.MULTILINE)) for name in names}


def check_it_works(prefix, folder):
    """As an ordinary user in another folder: builds with dwell.h, records, and views."""
    work = folder / "elsewhere"
    work.mkdir()
    work.chmod(0o777)
    flags = run(["pkg-config", "--cflags", "dwell"],
                env={**os.environ, "PKG_CONFIG_PATH": str(prefix / "share/pkgconfig")}).stdout
    dwell = Dwell(prefix / "bin/dwell", work)
    done = dwell.record(compile_text(work, "program.c", PROGRAM, flags=flags), flags=["--memory"],
                        user=True)
    assert f"{prefix}/lib/dwell/libdwell-agent.so" in done.stdout
    if RECORDER.exists():
        dwell.record("true", flags=[*shell_device(folder).flags, "-o", "device.dwell"])
    assert dwell.report("--metric", "alloc-bytes", "--region", "all")["total"] >= 30 << 20
    with viewing(dwell, user=True) as view:
        assert b"app.js" in view.send(view.root).body and view.send(f"{view.root}app.js").body
        assert "usleep" in {row["name"] for row in view.ask("table", by="function")["rows"]}


@pytest.fixture(scope="module")
def prefix(module_folder):
    """Staged under DESTDIR for one prefix, and then moved to another."""
    run(["cmake", "--install", BUILD, "--prefix", "/opt/dwell"],
        env={**os.environ, "DESTDIR": str(module_folder / "stage")})
    return (module_folder / "stage/opt/dwell").rename(module_folder / "moved")


def test_an_installed_tree_works_wherever_it_is(prefix, folder):
    check_it_works(prefix, folder)


def test_make_install_passes_on_the_prefix_and_destdir(folder):
    planned = run(["make", "--dry-run", "--old-file=all", "install", "PREFIX=~/.local",
                   "DESTDIR=/stage"], cwd=ROOT, env={**os.environ, "HOME": str(folder)}).stdout
    assert {"DESTDIR=/stage", f"{folder}/.local"} <= set(shlex.split(planned))


def test_cmake_finds_the_header(prefix, folder):
    (folder / "program.c").write_text(PROGRAM)
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(user C)\nfind_package(dwell 0.1 REQUIRED)\n"
        "add_executable(program program.c)\ntarget_link_libraries(program dwell::dwell)\n")
    run(["cmake", "-S", folder, "-B", folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}"])
    run(["cmake", "--build", folder / "build"])


def test_man_pages_and_completions_are_installed(prefix, dwell):
    for name, options in help_of(dwell).items():
        page = (prefix / f"share/man/man1/dwell-{name}.1").read_text().replace("\\-", "-")
        assert options <= set(re.findall(r"--[\w-]+", page))
    for path in ("zsh/site-functions/_dwell", "fish/vendor_completions.d/dwell.fish"):
        assert "node-threshold" in (prefix / "share" / path).read_text()


@pytest.mark.thorough
def test_man_pages_have_every_command_and_option(prefix, dwell):
    require("mandoc")
    pages = prefix / "share/man/man1"
    lint = run(["mandoc", "-Tlint", "-Wwarning", *pages.iterdir()], status=None).stdout
    assert not [line for line in lint.splitlines() if "missing date" not in line]

    def text_of(name):
        return re.sub(".\b", "", run(["mandoc", "-Tascii", pages / name]).stdout)

    overview = text_of("dwell.1")
    for name, options in help_of(dwell).items():
        assert f"dwell-{name}(1)" in overview
        assert options <= set(re.findall(r"--[\w-]+", text_of(f"dwell-{name}.1")))


def bash_completes(prefix, folder, line):
    words = [*re.findall("=|[^ =]+", line), *[""] * line.endswith(" ")]
    script = (f"source {prefix}/share/bash-completion/completions/dwell; "
              f"COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}; _dwell; "
              'printf "%s\\n" "${COMPREPLY[@]}"')
    return run(["bash", "-c", script], cwd=folder).stdout


def fish_completes(prefix, folder, line):
    script = f"source {prefix}/share/fish/vendor_completions.d/dwell.fish; complete -C '{line}'"
    return run(["fish", "--no-config", "-c", script], cwd=folder,
               env={**os.environ, "HOME": str(folder)}).stdout


# zsh completes only in its line editor, so this types into one, and notes what compadd is given.
ZSH_TYPIST = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -uD"
zpty -w shell 'compadd() { local -a all; (( ${@[(I)-[OAD]]} )) || { builtin compadd -O all "$@"; \
print -rl -- $all >> offered }; builtin compadd "$@" }; comppostfuncs=(finish); finish() { exit }'
zpty -w -n shell "$2"$'\t'
while zpty -r shell line; do :; done
cat offered; rm offered
"""


def zsh_completes(prefix, folder, line):
    return run(["zsh", "-f", "-c", ZSH_TYPIST, "zsh", prefix / "share/zsh/site-functions", line],
               cwd=folder, env={**os.environ, "TERM": "xterm"}).stdout


@pytest.mark.parametrize("shell", [
    "bash", *(pytest.param(name, marks=pytest.mark.thorough) for name in ("zsh", "fish"))])
def test_shells_complete(prefix, dwell, shell):
    require(shell)
    completes = {"bash": bash_completes, "zsh": zsh_completes, "fish": fish_completes}[shell]

    def offered(line):
        found = completes(prefix, dwell.folder, line).splitlines()
        return {each.partition("\t")[0].removeprefix("--state=") for each in found} - {""}

    (dwell.folder / "my run.dwell").touch()
    assert offered("dwell re") == {"record", "report"}
    assert offered("dwell export --") >= help_of(dwell)["export"] | {"--help"}
    assert offered("dwell export --format s") == {"speedscope", "svg"}
    assert offered("dwell report --state=r") == {"running", "runnable"}
    assert offered("dwell ctl st") == {"stop", "status"}
    assert offered("dwell report --tree my") in ({"my run.dwell"}, {"my\\ run.dwell"})
    assert "sleep" in offered("dwell record -F 99 slee")


def test_generate_names_mistakes(dwell):
    assert "bash|zsh|fish|man" in dwell.run("generate", "csh", status=2).stderr
    assert "did you mean 'record'" in dwell.run("generate", "man", "recrod", status=2).stderr


@pytest.mark.thorough
def test_the_deb_holds_a_working_dwell_and_names_what_it_needs(folder):
    require("dpkg-shlibdeps", "file")
    run(["cpack", "-G", "DEB", "-B", folder], cwd=BUILD)
    package, = folder.glob("dwell_*.deb")
    depends = run(["dpkg-deb", "-f", package, "Depends"]).stdout
    needed = {each.split()[0] for each in depends.split(",")}
    assert {"libc6", "libmicrohttpd12", "libzstd1", "libjansson4"} <= needed
    assert "Inst dwell " in run(["apt-get", "install", "--simulate", "--reinstall",
                                 "--no-install-recommends", package]).stdout
    run(["dpkg-deb", "-x", package, folder / "root"])
    for path in ("man/man1/dwell-record.1.gz", "zsh/vendor-completions/_dwell",
                 "bash-completion/completions/dwell", "fish/vendor_completions.d/dwell.fish",
                 "cmake/dwell/dwell-config.cmake", "doc/dwell/copyright"):
        assert (folder / "root/usr/share" / path).stat().st_size
    check_it_works(folder / "root/usr", folder)


@pytest.mark.thorough
def test_the_tarball_holds_the_licence_of_libiberty(folder):
    run(["cpack", "-G", "TGZ", "-B", folder], cwd=BUILD)
    run(["tar", "-xf", *folder.glob("dwell-*.tar.gz"), "--strip-components=1", "-C", folder])
    assert "libiberty" in (folder / "share/doc/dwell/LICENSE").read_text()
    assert "Version 2.1, February 1999" in (folder / "share/doc/dwell/LGPL-2.1").read_text()
    assert "Redistribution" in (folder / "share/doc/dwell/notices/libzstd").read_text()


def test_the_licence_of_every_linked_library_is_named(dwell_path):
    page = (ROOT / "docs/licences.md").read_text()
    names = re.findall(r"NEEDED.*\[(lib[\w-]+)\.so", run(["readelf", "-d", dwell_path]).stdout)
    assert "libdw" in names
    assert not [name for name in names if f"`{name}`" not in page and not name.endswith("san")]


@pytest.mark.thorough
def test_a_clone_builds_installs_and_packs(folder):
    require("git")
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    clone = folder / "clone"
    run(["git", "clone", "--depth=1", ROOT.as_uri(), clone])
    run(["make", "install", "package", "PREFIX=/usr/local", f"DESTDIR={folder}/stage",
         "DWELL_INSTALL=no"], cwd=clone, timeout=1800)
    tarball, = (clone / "build").glob("dwell-*.tar.gz")
    run(["tar", "-xf", tarball, "-C", folder])
    shutil.rmtree(clone)
    for prefix in (folder / "stage/usr/local", folder / tarball.name.removesuffix(".tar.gz")):
        check_it_works(prefix, prefix.parent)


def test_the_map_from_other_tools_uses_real_options(dwell):
    known = help_of(dwell)
    commands = re.findall(r"`dwell (\w+)([^`]*)`", (ROOT / "docs/coming-from.md").read_text())
    assert commands
    for name, rest in commands:
        assert set(re.findall(r"--[\w-]+", rest)) <= known[name], (name, rest)


def anchors_of(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose, re.MULTILINE)}


def test_the_installed_manual_has_no_dead_link_or_unlisted_page(prefix):
    manual = prefix / "share/doc/dwell"
    pages = list(manual.glob("docs/*.md"))
    assert pages
    for page in [manual / "README.md", *pages]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors_of(target), (page.name, path, anchor)
    readme = (manual / "README.md").read_text()
    assert [page.name for page in pages if f"](docs/{page.name})" not in readme] == []


def test_the_manual_names_every_option(dwell):
    text = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    assert set().union(*help_of(dwell).values()) <= set(re.findall(r"--[\w-]+", text))
