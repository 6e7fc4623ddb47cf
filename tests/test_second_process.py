"""Work that is handed to a second process is either done there, or known not to be."""

import pytest

from precedent.cli import second_process
from precedent.service.stores import open_stores


def note(stores):
    stores.documents.put("notes", "one", b"{}")


def fail(_):
    raise ValueError("a patient's name")


@pytest.mark.parametrize(("work", "cores", "done"), [(note, 2, True), (fail, 2, False), (note, 1, False)])
def test_the_command_is_told_whether_the_work_was_done(tmp_path, monkeypatch, capfd, work, cores, done):
    stores = open_stores(tmp_path / "home")
    monkeypatch.setattr(second_process, "CORES", cores)
    with second_process.in_second_process(str(tmp_path / "home"), work) as wait:
        assert wait() == done
    assert bool(stores.documents.get("notes", "one")) == done and not capfd.readouterr().err
