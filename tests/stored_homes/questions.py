"""What a stored home is asked. It goes through the command and the HTTP API alone, so any release can answer."""

import gc
import io
import json
import shutil
import tarfile
from contextlib import redirect_stderr, redirect_stdout
from datetime import date
from pathlib import Path
from types import SimpleNamespace

from starlette.testclient import TestClient

from precedent.cli.main import run
from precedent.service.auth.tokens import TOKEN, caller_of
from precedent.service.reports.digest import write_digests
from precedent.service.stores import open_stores
from precedent.web.app import create_app

TODAY = date(2025, 2, 17)  # for deadlines
RELEASES = sorted(Path(__file__).parent.glob("*.tar.xz"))
STACKS = sorted(Path(__file__).parent.glob("stacks/*.tar.xz"))
_OPENED, _CURRENT = {}, []


def command(home, *words):
    """With no `home`, on the AWS stores that the environment names."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = run([*map(str, words), *(["--home", str(home)] if home else [])])
    assert status == 0, err.getvalue()
    return out.buffer.getvalue().decode()


def client(home, token):
    """With no `home`, on the AWS stores, where the token stands in for a sign-in through Cognito."""
    stores, hosting = open_stores(home), None
    if not home:
        caller = caller_of(stores, TOKEN, token)
        hosting = SimpleNamespace(
            secure=False,
            upload_origin="",
            identity_provider=None,
            bearer=lambda _: caller,
            renew_digest=lambda: False,
            outcomes_arrived=lambda: None,
        )
    return TestClient(create_app(stores, hosting, today=lambda: TODAY), headers={"authorization": f"Bearer {token}"})


def ask(folder, question, token):
    """A question is a path of the API, or a command line in which FOLDER stands for the unpacked fixture."""
    home = folder / "home" if (folder / "home").exists() else None
    if question.startswith("/"):
        answer = client(home, token).get(question)
        assert answer.status_code == 200, answer.text
        return answer.text if question.endswith(".837") else answer.json()
    printed = command(home, *(word.replace("FOLDER", str(folder)) for word in question.split()))
    return json.loads(printed) if "--json" in question else [json.loads(line) for line in printed.splitlines()]


def unpack(archive, folder):
    """Gives the release's token and answers."""
    with tarfile.open(archive) as packed:
        packed.extraction_filter = getattr(tarfile, "tar_filter", None)  # Python has it from 3.11.4
        packed.extractall(folder)
    return answers_in(folder)


def opened(archive, tmp_path_factory):
    """A copy of a release's folder, whose home today's code has opened once, and so has migrated and trained."""
    if archive not in _OPENED:
        unpack(archive, folder := tmp_path_factory.mktemp("opened"))
        open_stores(folder / "home").scrub()  # which empties the journal
        _OPENED[archive] = folder
    return _copy_of(_OPENED[archive], tmp_path_factory)


def current_home(tmp_path_factory):
    """A copy of the last release's home, with all in it written afresh by today's code. Its claims lie beside it."""
    if not _CURRENT:
        folder = opened(RELEASES[-1], tmp_path_factory)
        for words in (["forget"], ["train"], ["settings", "pass_risk=0.1"], ["doctor", "--repair"]):
            command(folder / "home", *words)
        write_digests(open_stores(folder / "home"))  # or a request would start that, and race with it
        open_stores(folder / "home").scrub()
        _CURRENT.append(folder)
    return _copy_of(_CURRENT[0], tmp_path_factory) / "home"


def answers_in(folder):
    return json.loads((folder / "answers.json").read_text())


def _copy_of(folder, tmp_path_factory):
    journals = shutil.ignore_patterns("*-wal", "*-shm")
    return shutil.copytree(folder, tmp_path_factory.mktemp("copy") / "stored", ignore=journals)


def contents(folder):
    """Of every file, but for SQLite's index of its journal."""
    gc.collect()
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and not path.name.endswith("-shm")}
