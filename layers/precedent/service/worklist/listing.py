"""Keep the worklist's items in step with the log and the decisions."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from precedent.claims.reasons import REASONS
from precedent.engine.decision import Decision
from precedent.ledger.episodes import Episode, may_share_an_episode
from precedent.service.costs.model_store import estimator_for
from precedent.service.worklist.items import before_item, is_unanswered, open_items
from precedent.service.worklist.work import carry_over, read_work, with_work, worked_episodes
from precedent.stores.decision_blocks import Summary
from precedent.stores.decisions import Decided
from precedent.stores.interface import Stores
from precedent.stores.migrations.work import move_work_of
from precedent.stores.worklist import AT_ONCE, BEFORE, NO_RESPONSE, REJECTED, UNDERPAID, Item, queued

_ROUNDS = 5


def list_decided(stores: Stores, decided: Sequence[Decided], *, links_later: bool = False) -> None:
    """Most scored claims are new, and need no more than their own item.

    A new claim may also bill again what is on the list, and so share its work. To find out takes a dozen reads, which
    `links_later` leaves to whatever next follows the log.
    """
    records = [each.record for each in decided]
    doubtful = [x for x in decided if x.outline.recommendation != "pass"]
    # Only a claim that has been sent can have been answered, though its 835 may have come first.
    known = {record.patient for record in records if record.sent or not is_unanswered(record)}
    claims = {(x.patient, x.identity) for x in records}
    in_doubt = set() if links_later else {x.record.patient for x in doubtful} - known
    theirs = stores.worklist.of_patients(in_doubt)
    items = [*theirs, *stores.worklist.of_claims({claim for claim in claims if claim[0] not in in_doubt})]
    known.update(item.patient for item in items if (item.patient, item.identity) in claims)
    listed = {item.patient for item in theirs} - known
    beside_listed = [x.record for x in doubtful if x.record.patient in listed]
    known.update(record.patient for record in may_share_an_episode(stores.log, beside_listed))
    new = {x.record.identity: x for x in doubtful if x.record.patient not in known}
    if new:
        stores.worklist.change(
            [before_item(x.record, x.outline, [x.record.key, *x.record.other_keys]) for x in new.values()]
        )
        if links_later:  # the log may have been followed since these were filed
            stores.log.touch({x.record.patient for x in new.values()})
    relist(stores, known)


def relist(stores: Stores, patients: Collection[int], unstored: Mapping[int, Decision] | None = None) -> None:
    """It takes no lock. Instead it goes over what it changed until that stands, so as to undo no later writer.

    `unstored` are decisions that are about to be stored, by record key.
    """
    for _ in range(_ROUNDS):
        if patients:
            patients = list_episodes(stores, *worked_episodes(stores, patients), unstored)


def list_episodes(
    stores: Stores,
    patients: Collection[int],
    episodes: Sequence[Episode],
    unstored: Mapping[int, Decision] | None = None,
) -> set[int]:
    """`episodes` are all that these patients have. Gives the patients whose items changed."""
    listed = stores.worklist.of_patients(patients)
    move_work_of(stores, listed)
    carry_over(stores, listed, episodes)
    keys = {record.key: episode for episode in episodes for record in episode.records}
    wanted = [*_before_items(stores, episodes, unstored or {}), *open_items(episodes, estimator_for(stores))]
    for item in listed:
        if item.queue == UNDERPAID:  # they have a view of their own, which judges the payments
            wanted.append(replace(item, episode_keys=tuple(keys[item.key].keys)) if item.key in keys else item)
    if unknown := {item.key for item in listed if item.queue == BEFORE} - keys.keys():
        # Scored since the episodes were read, so the next pass has them.
        later = {(x.patient, x.identity) for x in stores.log.get(unknown) if x.patient in patients}
        listed, wanted = ([x for x in items if (x.patient, x.identity) not in later] for items in (listed, wanted))
    return settle(stores, listed, wanted)


def settle(stores: Stores, listed: Iterable[Item], wanted: Iterable[Item]) -> set[int]:
    """Put `wanted` in the place of `listed`, writing only what differs. Gives the patients of those."""
    old, new = ({(item.patient, item.identity): item for item in items} for items in (listed, wanted))
    put = [item for name, item in new.items() if old.get(name) != item]
    remove = [item for name, item in old.items() if name not in new]
    if put or remove:
        stores.worklist.change(put, remove)
    return {item.patient for item in (*put, *remove)}


def reprice_denials(stores: Stores) -> None:
    """After the rates have changed."""
    patients = sorted({item.patient for item in everyones(stores, (REJECTED, NO_RESPONSE, *REASONS))})
    for start in range(0, len(patients), AT_ONCE):
        list_episodes(stores, *worked_episodes(stores, patients[start : start + AT_ONCE]))


def everyones(stores: Stores, queues: Sequence[str]) -> Iterator[Item]:
    """All that these queues hold, for every organization."""
    orgs = stores.log.ledger_state().every_org()
    return (item for org in orgs for queue in queues for item in queued(stores.worklist, org, queue))


def _before_items(stores: Stores, episodes: Sequence[Episode], unstored: Mapping[int, Decision]) -> list[Item]:
    """Scored claims that did not pass, and those that passed and that someone is holding."""
    waiting = [(record, episode) for episode in episodes for record in episode.records if is_unanswered(record)]
    decisions = stores.decisions.summaries([x.key for x, _ in waiting if x.key not in unstored])
    decisions |= {key: Summary.of(decision) for key, decision in unstored.items()}
    waiting = [(record, episode) for record, episode in waiting if record.key in decisions]
    items = [
        before_item(record, decisions[record.key], episode.keys)
        for (record, episode), work in zip(waiting, read_work(stores, [episode.keys for _, episode in waiting]))
        if work.review or decisions[record.key].recommendation != "pass"
    ]
    held = [each.item for each in with_work(stores, [item for item in items if item.status == "pass"]) if each.held]
    return [item for item in items if item.status != "pass"] + held
