"""What the qemu guests share: an initramfs, and a machine with no network."""
import shutil
from pathlib import Path

from support import run

QEMU_OPTIONS = ["-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-m", "1024"]


def begin_root(folder, init):
    """The tree of an initramfs, with the script of that name here as its first process."""
    root = folder / "root"
    for name in ("proc", "sys", "dev", "tmp", "bin"):
        (root / name).mkdir(parents=True)
    shutil.copy(Path(__file__).with_name(init), root / "init")
    return root


def boot_options(kernel, root, console):
    """Packs the tree, and returns the options with which qemu boots it."""
    run(["sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 > ../initramfs"], cwd=root)
    return [*QEMU_OPTIONS, "-kernel", kernel, "-initrd", root.with_name("initramfs"),
            "-append", f"console={console} quiet panic=-1"]
