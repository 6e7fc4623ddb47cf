"""Against OpenSSH's own server, on loopback."""

import getpass
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import paramiko
import pytest

from precedent.service.folder import sftp
from tests.release.batches import BAD_NPI, batch, claim, command, numbers_in


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not (program := shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("needs sshd, which tests/install_programs.sh installs, as `make test` does")
    keys = tmp_path_factory.mktemp("sshd")
    for name in ("host", "user", "stranger"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", keys / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (keys / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {keys}/host\nAuthorizedKeysFile {keys}/user.pub\nPidFile none\n"
        "StrictModes no\nUsePAM yes\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        "Subsystem sftp internal-sftp\nForceCommand internal-sftp\nDisableForwarding yes\n"
    )
    for name in ("host", "stranger"):
        (keys / f"{name}.known").write_text(f"[127.0.0.1]:{port} {(keys / f'{name}.pub').read_text()}")
    (keys / "none.known").touch()
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with subprocess.Popen([program, "-D", "-f", keys / "config", "-E", keys / "log"]) as process:
        while not ((keys / "log").exists() and "listening" in (keys / "log").read_text()):
            assert process.poll() is None, (keys / "log").read_text()
            time.sleep(0.02)
        yield SimpleNamespace(keys=keys, address=f"sftp://{getpass.getuser()}@127.0.0.1:{port}")
        process.terminate()


@pytest.fixture
def office(server, tmp_path):
    folder, inbound, outbound = (tmp_path / name for name in ("drop", "from them", "to-them"))
    for path in (folder, inbound, outbound):
        path.mkdir()

    def watch(key="user", known="host", deliver=True):
        options = ["--sftp-key", server.keys / key, "--known-hosts", server.keys / f"{known}.known"]
        options += ["--fetch", f"{server.address}{inbound}", *["--deliver", f"{server.address}{outbound}"] * deliver]
        return command(tmp_path / "home", "watch", folder, "--once", "--settle", 0, *options)

    return SimpleNamespace(folder=folder, inbound=inbound, outbound=outbound, watch=watch)


def test_files_are_fetched_once_and_only_released_claims_are_delivered(office):
    (office.inbound / "today.837").write_bytes(batch(claim("A"), claim("B", npi=BAD_NPI)))
    (office.inbound / "link").symlink_to(office.inbound / "today.837")
    assert office.watch() == 0 and office.watch() == 0
    assert numbers_in(*office.outbound.iterdir()) == numbers_in(*office.folder.glob("sent/*")) == ["A"]
    assert len(list(office.folder.glob("done/*"))) == 1 and (office.inbound / "today.837").exists()


def test_nothing_is_sent_unless_it_is_told_where(office):
    (office.folder / "today.837").write_bytes(batch(claim("A")))
    assert office.watch(deliver=False) == 0
    assert not any(office.outbound.iterdir()) and numbers_in(*office.folder.glob("release/*")) == ["A"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"known": "none"}, "SHA256:"), ({"known": "stranger"}, "has changed"), ({"key": "stranger"}, "refused")],
)
def test_a_server_or_a_key_that_is_not_known_moves_no_file(office, capsys, options, cause):
    (office.folder / "today.837").write_bytes(batch(claim("A")))
    (office.inbound / "theirs.837").write_bytes(batch(claim("B")))
    assert office.watch(**options) == 1 and cause in capsys.readouterr().out
    assert not any(office.outbound.iterdir()) and numbers_in(*office.folder.glob("release/*")) == ["A"]


@pytest.mark.parametrize("renamed", [False, True])
def test_a_delivery_that_is_cut_off_is_made_once_even_if_the_file_was_taken(office, monkeypatch, renamed):
    (office.folder / "today.837").write_bytes(batch(claim("A")))
    rename = paramiko.SFTPClient.rename

    def cut_off(*arguments):
        if renamed:
            rename(*arguments)
        raise EOFError

    with monkeypatch.context() as patch:
        patch.setattr(paramiko.SFTPClient, "rename", cut_off)
        assert office.watch() == 1
    taken = numbers_in(*(visible := list(office.outbound.glob("[!.]*"))))
    for path in visible:
        path.unlink()
    assert office.watch() == 0
    assert taken + numbers_in(*office.outbound.iterdir()) == ["A"]


@pytest.mark.parametrize(
    "address", ["host/folder", "sftp://host/folder", "sftp://me:secret@host/", "sftp://me@host:x/"]
)
def test_a_bad_address_is_refused_and_no_password_is_shown(address):
    with pytest.raises(sftp.PrecedentError) as refusal:
        sftp.Account.at(address)
    assert "secret" not in str(refusal.value)
