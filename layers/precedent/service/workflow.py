"""Score, learn and train as the ways in ask for them: the step itself, and then the views that follow it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

from precedent.claims.readers.reading import Reading
from precedent.engine.progress import Progress, unreported
from precedent.service import score as scoring
from precedent.service import views
from precedent.service.costs.train import train_contracts
from precedent.service.executor import Executor
from precedent.service.intake import Intake
from precedent.service.learn import Learned, refresh
from precedent.service.news import News
from precedent.service.privacy import tombstones
from precedent.service.reclassifying import apply_reclassifications
from precedent.service.reference import open_reference
from precedent.service.rescore import Announce, Degraded, score_again
from precedent.stores.decisions import Decided
from precedent.stores.interface import Stores
from precedent.stores.migrations.relearning import check_doubtful_labels
from precedent.stores.migrations.steps import migrate

if TYPE_CHECKING:
    from precedent.service.train import Trained

# Begins `refresh` in another process, under this one's lock. It gives a way to wait for the result: None if it failed.
Elsewhere = Callable[[], AbstractContextManager[Callable[[], Learned | None]]]
# Begins some work in another process. It gives a way to wait for that, which says whether it was done.
Meanwhile = Callable[[Callable[[Stores], object]], AbstractContextManager[Callable[[], bool]]]
# Claims and answers in the log. With fewer a process is not worth starting; with more, two need too much memory.
_DONE_MEANWHILE = range(10_000, 1_000_000)


def no_second_process(_: object) -> AbstractContextManager[Callable[[], bool]]:
    return nullcontext(lambda: False)


def score(
    stores: Stores,
    readings: Iterable[Reading],
    intake: Intake,
    *,
    org: str = "",
    dry_run: bool = False,
    progress: Progress = unreported,
    executor: Executor | None = None,
    links_later: bool = False,
) -> Iterator[list[Decided]]:
    """Batches of decisions, in the order of the input. `intake` gathers what was left out.

    `links_later` is for a caller that nobody waits on, where the log is followed every few minutes: see `list_decided`.
    """
    before = tombstones.forgetting_so_far(stores) if stores.database else None
    follow = partial(views.follow_decisions, stores, links_later=links_later)
    for decided in scoring.score(
        stores, readings, intake, org=org, dry_run=dry_run, progress=progress, executor=executor, on_stored=follow
    ):
        if stores.database and not dry_run:  # on AWS, the scheduled check does this
            before = _sweep_if_overtaken(stores, before)
        yield decided


def _sweep_if_overtaken(stores: Stores, before: tuple[int, date | None] | None) -> tuple[int, date | None] | None:
    """If someone was forgotten while a batch was being scored, its decisions may have been stored after the sweep."""
    if before and before == tombstones.forgetting_so_far(stores):
        return before
    from precedent.service.admin.forget import sweep_again

    sweep_again(stores)
    return tombstones.forgetting_so_far(stores)


def learn(stores: Stores, announce: Announce | None = None, elsewhere: Elsewhere | None = None) -> Learned:
    """From all that is new in the log. The views follow even if learning fails, as when the index is down.

    Open claims that a payer's new rule touches are scored again, and `announce` is told of each that changes.
    """
    with stores.models.artifacts.writing():
        apply_reclassifications(stores)
        news = News(stores.log)
        try:
            learned = (elsewhere and _side_by_side(stores, news, elsewhere)) or refresh(stores, news=news)
        finally:
            views.catch_up(stores, news)
            check_doubtful_labels(stores)
    if learned.touched:
        with suppress(Degraded):  # the earlier decisions stand until `score --open`
            score_again(stores, learned.touched, announce)
    return learned


def _side_by_side(stores: Stores, news: News, elsewhere: Elsewhere) -> Learned | None:
    open_reference(stores)  # its first use stores a table, which both must not do at once
    with elsewhere() as wait:
        views.catch_up(stores, news)
        return wait()


def train(
    stores: Stores,
    progress: Progress = unreported,
    *,
    promote: bool = True,
    who: str = "",
    executor: Executor | None = None,
    meanwhile: Meanwhile = no_second_process,
) -> list["Trained"]:
    """Forget what has grown too old, and fit the model and the contract rates to the rest."""
    from precedent.service import train as training  # scoring should not pay for these imports
    from precedent.service.admin.forget import apply_retention

    migrate(stores)  # on AWS, a large log is left to the training job
    apply_retention(stores)
    stores.log.pack_past_lines()
    open_reference(stores)  # its first use takes the writer's lock, which the other process will hold for long
    shares_work = stores.database and stores.log.position() in _DONE_MEANWHILE
    with (meanwhile if shares_work else no_second_process)(_follow_money) as wait:
        trained = training.train(stores, progress, promote=promote, who=who, executor=executor)
        is_done = wait()
    if not is_done:
        train_contracts(stores, executor)  # before the views, so that denials join the worklist at the right amounts
    learn(stores)
    return trained


def _follow_money(stores: Stores) -> None:
    """The part of training that needs no model."""
    train_contracts(stores)
    views.rebuild(stores)
