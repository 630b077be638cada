"""Devices for `record --host`: a real sshd on loopback, and a script that stands in for ssh."""
import contextlib
import errno
import getpass
import os
import platform
import shlex
import shutil
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from processes import wait_until
from support import AS_USER, BUILD, IS_ROOT, require, run

RECORDER = BUILD / f"dwell-recorder-{platform.machine()}"


@dataclass
class Device:
    """`root` is the device's working folder, home and TMPDIR. `flags` have dwell record there."""

    root: Path
    flags: list

    def recorders(self):
        """The copies of the recorder that it holds."""
        return sorted(self.root.glob("dwell-recorder-*/*"))

    def is_recording(self):
        """Whether any process is running one of those, which then cannot be written."""
        try:
            for path in self.recorders():
                path.open("r+b").close()
        except OSError as error:
            assert error.errno == errno.ETXTBSY
            return True
        return False


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def open_root(folder):
    root = folder / "the device"
    root.mkdir(exist_ok=True)
    root.chmod(0o1777)
    return root


def login_words(root):
    """A shell command that enters the device, as the ordinary user, and runs the words after it."""
    settings = [f"TMPDIR={root}", f"HOME={root}", "PATH=/usr/bin:/bin"]
    return f"cd {shlex.quote(str(root))} && exec {shlex.join([*AS_USER, 'env', '-i', *settings])}"


def shell_device(folder, shell="/bin/sh", before=""):
    """A device with no sshd. The remote command is given to `shell`, after `before` has run."""
    root = open_root(folder)
    ssh = script(folder / "fake-ssh", f'for command; do :; done\n{before}\n'
                                      f'{login_words(root)} setsid -w {shell} -c "$command"')
    return Device(root, ["--ssh", ssh, "--host", "board"])


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def write_settings(folder, root, port):
    for name in ("host_key", "user_key"):
        run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name])
    login = script(folder / "login", "echo Welcome; printf 'no end of line'\n"
                                     f'{login_words(root)} sh -c "$SSH_ORIGINAL_COMMAND"')
    (folder / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {folder}/host_key
        AuthorizedKeysFile {folder}/user_key.pub
        AuthenticationMethods publickey
        StrictModes no
        PidFile none
        PermitUserRC no
        SetEnv HOME={folder}
        DisableForwarding yes
        ForceCommand {login}
        """)
    (folder / "known_hosts").write_text(f"board {(folder / 'host_key.pub').read_text()}")
    # The last two would each break a recording, if dwell did not overrule them.
    (folder / "ssh_config").write_text(f"""
        Host board
        HostName 127.0.0.1
        Port {port}
        User {getpass.getuser()}
        HostKeyAlias board
        IdentityFile {folder}/user_key
        IdentitiesOnly yes
        IdentityAgent none
        UserKnownHostsFile {folder}/known_hosts
        BatchMode yes
        KexAlgorithms curve25519-sha256
        RequestTTY force
        RemoteCommand false
        """)


@contextlib.contextmanager
def ssh_device(folder):
    """Runs an sshd that lets in only a key made here. Its log is `sshd.log` in the folder."""
    require("ssh", "ssh-keygen")
    sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    if not sshd:
        pytest.skip("sshd is not installed")
    if IS_ROOT:
        os.makedirs("/run/sshd", 0o755, exist_ok=True)  # Its service would, and it insists on it.
    root, log = open_root(folder), folder / "sshd.log"
    write_settings(folder, root, free_port())
    log.touch()
    with subprocess.Popen([sshd, "-D", "-f", folder / "sshd_config", "-E", log],
                          stdin=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: "listening" in log.read_text() or server.poll() is not None,
                       "sshd listens")
            assert server.poll() is None, log.read_text()
            yield Device(root, ["--ssh", f"ssh -F {folder}/ssh_config", "--host", "board"])
        finally:
            server.kill()
