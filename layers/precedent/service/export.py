"""Decisions as a file: JSON Lines with everything, or a table with what a biller works from."""

import os
from collections import deque
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from precedent.claims.problems import PrecedentError
from precedent.claims.writers.table import write_table
from precedent.claims.writers.whole import STANDARD_OUTPUT, refuse_to_overwrite, whole_or_nothing
from precedent.engine.decision import Decision
from precedent.engine.shards import in_turn
from precedent.stores.decisions import AnyDecision, as_json, unpacked

_WRITTEN_AT_ONCE = 1000  # decisions, by another thread while the next are gathered
_TABLES = (".csv", ".xlsx")
_OWN_COLUMNS = (
    *("claim_id", "provider_org_id", "payer_id", "recommendation", "confidence", "final_denial_probability"),
    *("expected_loss", "explanation", "primary_model_score", "knn_score", "novelty_score", "novelty_flag"),
    "model_version",
)
HEADER = (
    *(*_OWN_COLUMNS, "top_denial_reason", "next_step", "probability_if_fixed", "riskiest_line", "cases", "degraded"),
    *("finding_rules", "findings", "not_checked"),
)


def check_destination(out: str, sources: Iterable[str] = ()) -> None:
    """Before any claim is stored, so that a slip in --out changes nothing."""
    if out in STANDARD_OUTPUT:
        return
    path = Path(out)
    if path.suffix.lower() not in (".jsonl", *_TABLES):
        raise PrecedentError(f"Cannot write {out}: its name must end in .jsonl, .csv or .xlsx.")
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise PrecedentError(f"Cannot write {out}: it must be a file in a folder that exists and can be written to.")
    refuse_to_overwrite(path, sources)


def write_decisions(out: str, decisions: Iterable[AnyDecision]) -> None:
    if Path(out).suffix.lower() in _TABLES:
        write_table(out, HEADER, (as_row(unpacked(decision)) for decision in decisions))
        return
    remaining = map(as_json, decisions)
    texts = iter(lambda: b"\n".join([*islice(remaining, _WRITTEN_AT_ONCE), b""]), b"")
    with whole_or_nothing(out) as file, ThreadPoolExecutor(1) as writer:
        deque(in_turn(writer, file.write, texts, ahead=4), maxlen=0)


def as_row(decision: Decision) -> list[object]:
    reason = decision.top_denial_reasons[0]
    next_step = "" if decision.recommendation == "pass" else reason.next_step
    riskiest = max(decision.lines, key=lambda line: line.denial_probability)
    cases = "; ".join(
        f"{case.claim_id or 'another organization'}: {case.procedure_code} {case.denial_reason or 'paid'}"
        for case in decision.supporting_cases
    )
    return [
        *(getattr(decision, name) for name in _OWN_COLUMNS),
        *(reason.reason, next_step, reason.probability_if_fixed, riskiest.line_number, cases),
        " ".join(decision.degraded),
        " ".join(dict.fromkeys(finding.rule for finding in decision.findings)),
        " | ".join(finding.in_words() for finding in decision.findings),
        " ".join(decision.not_checked),
    ]
