"""The ARM64 guest as fixtures, for a module that names this one in its pytest_plugins."""
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from arm64_guest import Guest, GuestDwell
from support import BUILD


@pytest.fixture(scope="module")
def guest(request):
    """A module may name other features of the CPU in its FEATURES, and a test may ask for a "fast"
    guest by an indirect parameter."""
    os.environ["DWELL_CONFIG"] = ""
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="dwell-arm64-") as folder:
        machine = Guest(Path(folder), getattr(request.module, "FEATURES", "sve=off"),
                        is_fast=getattr(request, "param", None) == "fast")
        try:
            machine.await_job()
            yield machine
        finally:
            machine.stop()


@pytest.fixture
def folder(guest, request):
    """Its profiles stay in build/arm64/out."""
    path = Path(tempfile.mkdtemp(dir=guest.share))
    yield path
    out = BUILD / "arm64/out"
    out.mkdir(parents=True, exist_ok=True)
    if (path / "profile.dwell").exists():
        shutil.copy(path / "profile.dwell", out / f"{request.node.name}.dwell")


@pytest.fixture
def dwell(guest, folder):
    return GuestDwell(BUILD / "dwell", folder, guest)
