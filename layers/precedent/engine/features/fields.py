"""Everything about a line that a payer's rule might turn on, and where each sits in a row of the field matrix.

A field is a 32-bit value: a hash of its text, or the band that its number falls in. 0 is "not given".
Stored bundles and counts record this layout, and are rebuilt when it changes: see `layout`.
"""

from itertools import zip_longest

import numpy as np

from precedent.claims.reasons import REASONS

# The named fields whose values the cohorts count. The registry's other features are left to `rules`.
MODELED = frozenset(
    {"provider_org_id", "provider_specialty", "payer_id", "plan_type", "region", "patient_age", "patient_sex", "form"}
    | {"procedure_code", "modifiers", "units", "billed_amount", "place_of_service", "diagnosis_codes"}
    | {"provider_npi", "prior_auth_number"}
)
SLOTS = 5  # values kept of a field that has several

CLAIM = ("payer", "plan", "region", "org", "specialty", "sex")
CODE = ("code", "family", "section")  # the code, its first three characters, and its first two
SETTING = ("place", "provider", "authorized")
DIAGNOSES = ("diagnoses", "first_diagnosis", "first_category", "first_chapter")

# A line has several values of these, and is judged by the riskiest: one bad pairing is enough to be denied.
ANY_OF = ("diagnosis", "category", "chapter", "modifier", "partner", "partner_family", "earlier", "recent_family")
# And of these by the safest: one covered diagnosis is enough to be paid.
BEST_OF = {"best_diagnosis": "diagnosis", "best_category": "category", "best_chapter": "chapter"}
SEVERAL = (*ANY_OF, *BEST_OF)

# The line's own numbers, then those from the patient's earlier claims to this payer.
OWN_NUMBERS = ("age", "units", "billed", "price", "total", "delay", "weekday", "lines", "position", "repeats", "dx")
PATIENT_NUMBERS = (
    *("same_claim", "same_service", "same_day", "resent"),
    *("code_week", "code_month", "code_year", "family_week", "family_month", "family_year", "family_calendar"),
    *("units_year", "lines_month", "billed_month", "billed_calendar", "family_billed_calendar"),
    *("since_code", "since_family", "since_any", "decided", "denied_share", "last_outcome", "last_code_outcome"),
)
NUMBERS = OWN_NUMBERS + PATIENT_NUMBERS
NUMBER = {name: at for at, name in enumerate(NUMBERS)}

_COUNT = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 30)
_DAYS = (1, 4, 8, 11, 15, 31, 61, 91, 181, 366)
_DOLLARS = tuple(2.0**power for power in range(2, 20))
_OUTCOMES = tuple(range(-1, len(REASONS)))

# A banded field: the number it is cut from, and the lowest value of each band after the first.
BANDS: dict[str, tuple[str, tuple[float, ...]]] = {
    "age": ("age", (1, 2, 6, 12, 18, 21, 26, 30, 35, 40, 45, 50, 55, 60, 65, 70, 75, 80, 85)),
    "life_stage": ("age", (18, 40, 65)),
    "units": ("units", (*_COUNT[1:], 60, 120)),
    "billed": ("billed", _DOLLARS),
    "billed_round": ("billed", (50, 100, 150, 200, 250, 300, 400, 500, 750, 1e3, 1500, 2e3, 2500, 3e3, 4e3, 5e3, 1e4)),
    "price": ("price", _DOLLARS),
    "total": ("total", _DOLLARS),
    "delay": ("delay", (8, 15, 31, 46, 61, 91, 121, 151, 181, 271, 366)),  # filing limits end on round days
    "weekend": ("weekday", (5,)),
    "lines": ("lines", (2, 3, 4, 6, 10)),
    "position": ("position", (1,)),
    "repeats": ("repeats", (2,)),
    "dx": ("dx", (1, 2, 3, 4)),
    **{name: (name, (1,)) for name in ("same_claim", "same_service", "same_day", "resent")},
    **{name: (name, _COUNT) for name in PATIENT_NUMBERS[4:13]},
    **{name: (name, _DOLLARS[5:]) for name in PATIENT_NUMBERS[13:16]},
    **{name: (name, _DAYS) for name in ("since_code", "since_family", "since_any")},
    "denied_share": ("denied_share", (0.01, 0.1, 0.25, 0.5, 0.9)),
    **{name: (name, _OUTCOMES) for name in ("last_outcome", "last_code_outcome")},
}


def _slots(*names: str) -> tuple[str, ...]:
    return tuple(name if slot == 0 else f"{name}.{slot}" for name in names for slot in range(SLOTS))


HASHED = (
    *(*CLAIM, *CODE, *SETTING, *DIAGNOSES, *_slots("diagnosis", "category", "chapter")),
    *("modifiers", *_slots("modifier", "partner", "partner_family")),
)
# "earlier" are the codes on the claim's earlier lines. "blank" is always 0, and pads a short cohort.
COLUMNS = (*HASHED, *_slots("earlier", "recent_family"), *BANDS, "blank")
AT = {name: at for at, name in enumerate(COLUMNS)}
AT |= {alias: AT[name] for alias, name in BEST_OF.items()}
SEARCHABLE = tuple(name for name in AT if "." not in name and name not in ("blank", "diagnoses"))

_BANDED = slice(AT[next(iter(BANDS))], AT["blank"])
_SOURCES = np.array([NUMBER[number] for number, _ in BANDS.values()])
_EDGES = np.array(list(zip_longest(*((-np.inf, *edges) for _, edges in BANDS.values()), fillvalue=np.nan)), np.float32)


def fill_bands(fields: np.ndarray, numbers: np.ndarray) -> None:
    """A band is the count of edges that the number has reached, which for a missing number is none."""
    for start in range(0, len(fields), 10_000):
        rows = slice(start, start + 10_000)
        fields[rows, _BANDED] = (numbers[rows][:, _SOURCES] >= _EDGES[:, None]).sum(0, np.uint8)
