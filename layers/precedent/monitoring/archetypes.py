"""Denial archetypes: groups of denied lines that lie together in the embedding.

The payer has already given each denial's reason, and the reason decides who can fix it. So lines are clustered within
a reason, and no archetype mixes two teams' work. Denials lie in many small clumps, so k is large. Clusters with the
same theme, a family of codes or a payer, make one archetype, and those with none make one for the rest.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import date

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from precedent.claims.reasons import REASONS
from precedent.engine.columns import Columns
from precedent.engine.table import Array
from precedent.monitoring.alerts import Alert

MIN_DENIALS = 100  # lines, in all
MIN_PATIENTS = 11  # behind any center or name that is kept, so that neither describes a person
MOST_CENTERS = 600 // len(REASONS)  # for a reason, so that a grouping fits one document; past it, we start afresh
DUE_DAYS, DUE_DENIALS = 30, 5000
SHIFTED_BELOW = 0.8  # the share of denials that keep their archetype
_COUNTS = (2, 3, 4, 6, 8, 12, 20, 32, 40)  # the values of k that are tried
_THEMES = ("family", "payer_id")
_ABOUT, _STILL_ABOUT = 0.6, 0.4  # the share of a cluster's lines that gives it a theme, and that lets it keep one
_FITTED, _JUDGED = 4000, 1200  # lines sampled
_LABELS = {
    "no_prior_auth": "No authorization",
    "medical_necessity": "Not medically necessary",
    "timely_filing": "Filed late",
    "bundling": "Bundled",
    "coordination_of_benefits": "Another payer is primary",
    "other": "Other reasons",
}
Centers = tuple[tuple[int, ...], ...]


class Denials(Columns):
    vector: Array
    patient: Array
    procedure_code: Array
    payer_id: Array
    outcome: Array
    mark: Array

    @property
    def family(self) -> Array:
        return self.procedure_code.astype("S3")


class Archetype(Struct, frozen=True):
    archetype_id: str
    reason: str
    name: str
    theme: str  # "family:721", "payer_id:87726", or "" for the rest of its reason
    centers: Centers = field(name="centres")  # as it is stored; none when it is its reason's only archetype


class Grouping(Struct, frozen=True):
    """Centers and names alone: it lists no line, so forgetting a patient has nothing to take out of it."""

    cluster_version: int
    model_version: str  # the bundle in whose embedding the centers lie
    clustered_on: date
    denials: int  # all the denied lines that had been learned by then
    archetypes: list[Archetype]
    issued: int  # ids so far; none is used twice
    kept: float | None  # the share of denials that had the same archetype under the last version


class ArchetypeShift(Alert, kw_only=True, tag="archetype_shift"):
    cluster_version: int
    kept: float
    new_archetypes: list[str]
    ended_archetypes: list[str]


def assign(archetypes: Sequence[Archetype], vectors: Array, reasons: Array) -> Array:
    """Each denied line's position among the archetypes: the nearest of its reason, or -1 if its reason has none."""
    assigned = np.full(len(reasons), -1)
    for reason in np.unique(reasons):
        rows = reasons == reason
        assigned[rows] = _place(archetypes, REASONS[reason], vectors[rows])[0]
    return assigned


def regroup(
    denied: Denials, whole_claim: Array, old: Grouping | None, old_vectors: Array
) -> tuple[list[Archetype], int, float | None]:
    """The archetypes, the count of ids issued, and the share of lines that keep theirs.

    `whole_claim` marks the reasons that have nothing to do with the service, each of which is one archetype.
    `old_vectors` are the same lines in `old`'s embedding. Ids follow shared members, so they outlast an embedding.
    """
    import sklearn.cluster  # noqa: F401  (loaded first, so that the limit on threads reaches it)
    from scipy.optimize import linear_sum_assignment
    from threadpoolctl import threadpool_limits

    before, issued = (old.archetypes, old.issued) if old else ([], 0)
    archetypes, kept = [], 0
    for reason in np.unique(denied.outcome):
        rows = np.flatnonzero(denied.outcome == reason)
        rows = rows[np.argsort(denied.mark[rows])]  # a hash, so that any first part is a fair sample
        lines = denied.take(rows)
        was, old_center = _place(before, REASONS[reason], old_vectors[rows])
        earlier = [
            (before[was[(at := old_center == each)][0]].theme, at) for each in np.unique(old_center[old_center >= 0])
        ]
        with threadpool_limits(1):  # at this size, threads only wait on each other
            themes = {} if whole_claim[reason] else _themes(lines, earlier)
        found = [
            Archetype("", REASONS[reason], "", *each) for each in (themes if len(themes) > 1 else {"": ()}).items()
        ]
        label = _place(found, REASONS[reason], lines.vector)[0]
        shared = np.zeros((len(found), len(before)), int)
        np.add.at(shared, (label[was >= 0], was[was >= 0]), 1)
        heirs = {new: at for new, at in zip(*linear_sum_assignment(shared, maximize=True)) if shared[new, at]}
        kept += sum(shared[new, at] for new, at in heirs.items())
        for new, archetype in enumerate(found):
            issued += new not in heirs
            archetype_id = before[heirs[new]].archetype_id if new in heirs else f"A{issued}"
            archetypes.append(
                replace(archetype, archetype_id=archetype_id, name=_name(archetype, lines.take(label == new)))
            )
    return archetypes, issued, round(float(kept / denied.size), 4) if old else None


def _place(archetypes: Sequence[Archetype], reason: str, vectors: Array) -> tuple[Array, Array]:
    """Each line's archetype, and the number of its center among the reason's; -1 where there is none."""
    own = [at for at, each in enumerate(archetypes) if each.reason == reason]
    if len(own) < 2:
        return np.full(len(vectors), own[0] if own else -1), np.full(len(vectors), -1)
    nearest = _nearest(vectors, np.array([center for at in own for center in archetypes[at].centers]))
    return np.repeat(own, [len(archetypes[at].centers) for at in own])[nearest], nearest


def _themes(lines: Denials, earlier: Sequence[tuple[str, Array]]) -> dict[str, Centers]:
    """Clusters' centers by theme. `earlier` has the theme and the members of each cluster of the last grouping."""
    centers = _best_k_means(lines)
    clusters = _clusters(lines, centers, [""] * len(centers))
    if earlier:  # start from the old clusters, and add those about something new
        known = {theme for theme, _ in earlier}
        starts = [(theme, lines.vector[members].mean(0)) for theme, members in earlier]
        starts += [(theme, center) for theme, center in clusters if theme and theme not in known]
        if len(starts) <= min(MOST_CENTERS, len(np.unique(lines.vector[:_FITTED], axis=0))):
            centers = _k_means(lines.vector, len(starts), np.array([center for _, center in starts]))
            clusters = _clusters(lines, centers, [theme for theme, _ in starts])
    themes: dict[str, Centers] = {}
    for theme, center in clusters:
        themes[theme] = (*themes.get(theme, ()), tuple(center.tolist()))
    return themes


def _best_k_means(lines: Denials) -> Array:
    """The centers for the k with the best silhouette; none if the lines are too few to part."""
    from sklearn.metrics import pairwise_distances, silhouette_score

    vectors = lines.vector[:_FITTED]
    most = min(MOST_CENTERS, len(np.unique(lines.patient)) // (2 * MIN_PATIENTS), len(np.unique(vectors, axis=0)))
    distances = pairwise_distances(vectors[:_JUDGED].astype(np.float32))

    def silhouette(centers: Array) -> float:
        label = _nearest(vectors[:_JUDGED], centers)
        return silhouette_score(distances, label, metric="precomputed") if label.min() < label.max() else -1

    return max((_k_means(vectors, k) for k in _COUNTS if k <= most), key=silhouette, default=vectors[:0])


def _k_means(vectors: Array, count: int, start: Array | None = None) -> Array:
    from sklearn.cluster import KMeans

    means = KMeans(count, init="k-means++" if start is None else start, n_init=1, random_state=0)
    return means.fit(vectors[:_FITTED].astype(np.float32)).cluster_centers_.round().astype(int)


def _clusters(lines: Denials, centers: Array, before: Sequence[str]) -> list[tuple[str, Array]]:
    """The theme and center of each one that has enough patients. `before` are the themes that they had before."""
    if not len(centers):
        return []
    label, clusters = _nearest(lines.vector, centers), []
    for at, (center, old) in enumerate(zip(centers, before)):
        members = lines.take(label == at)
        if len(np.unique(members.patient)) >= MIN_PATIENTS:
            chief = [
                theme
                for share in (_STILL_ABOUT, _ABOUT)
                for name in _THEMES
                for value in _chief(getattr(members, name), members.patient, 1, share)
                if (theme := f"{name}:{value}") == old or share == _ABOUT
            ]
            clusters.append((chief[0] if chief else "", center))
    return clusters


def _nearest(vectors: Array, centers: Array) -> Array:
    return ((centers**2).sum(1) - 2 * vectors.astype(float) @ centers.T).argmin(1)


def _name(archetype: Archetype, lines: Denials) -> str:
    """The reason, then the services and the payers that make up most of the lines."""
    kind, _, value = archetype.theme.partition(":")
    patients, label = lines.patient, _LABELS.get(archetype.reason) or archetype.reason.replace("_", " ").capitalize()
    if archetype.centers and not kind:
        return f"{label}: other services"
    families = [value] if kind == "family" else _chief(lines.family, patients, 2, _ABOUT)
    services = _chief(lines.procedure_code, patients, 1, 0.8) or [f"{family}*" for family in families]
    payers = [value] if kind == "payer_id" else _chief(lines.payer_id, patients, 2, _ABOUT)
    return label + f": {' and '.join(services)}" * bool(services) + f" at {' and '.join(payers)}" * bool(payers)


def _chief(values: Array, patients: Array, most: int, share: float) -> list[str]:
    """The fewest values that make up this share of the lines; none, if that takes more than `most`."""
    chief, covered = [], 0
    for value, count in Counter(values.tolist()).most_common(most):
        if not value or len(np.unique(patients[values == value])) < MIN_PATIENTS:
            break
        chief.append(value.decode(errors="replace"))
        covered += count
        if covered >= share * len(values):
            return chief
    return []
