"""Training as the setup page asks for it, and what came of the last try."""

from contextlib import suppress

from precedent.claims.problems import PrecedentError
from precedent.service import workflow
from precedent.service.auth.callers import Caller
from precedent.service.providers.leads import leads_of
from precedent.service.reports.digest import write_digests
from precedent.service.rescore import score_open
from precedent.stores.interface import Stores

_RESULT = ("setup", "training")
_CUT_OFF = "The last training was cut off before it finished. It is safe to start it again."


def train(stores: Stores, who: str) -> None:
    """Claims that are waiting to be sent are then scored again."""
    stores.documents.put(*_RESULT, _CUT_OFF.encode())
    try:
        trained = workflow.train(stores, who=who)
    except PrecedentError as error:
        stores.documents.put(*_RESULT, str(error).encode())
        return
    for _ in score_open(stores):
        pass
    write_digests(stores)
    _scan_for_the_first_time(stores)
    said = (
        f"Trained on {each.claims:,} answered claims, of which {each.denials:,} failed. "
        + ("The model is live." if each.live else "It did worse than the live model, which stays in use.")
        for each in trained
    )
    stores.documents.put(*_RESULT, " ".join(said).encode())


def _scan_for_the_first_time(stores: Stores) -> None:
    """A later scan is left to the command, since the last may have been given an exclusion list or a registry."""
    from precedent.service.providers.scan import Request, scan_providers  # its libraries are not on AWS's functions

    if not leads_of(stores, Caller("", "operator")).scans:
        with suppress(PrecedentError):  # no claim names a provider
            scan_providers(stores, Request())


def last_training(stores: Stores) -> str:
    return (stores.documents.get(*_RESULT) or b"").decode()
