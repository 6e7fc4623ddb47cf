"""Findings about providers as reports, plots and files."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import json
from msgspec.structs import asdict

from precedent.claims.problems import PrecedentError
from precedent.claims.specialties import in_words
from precedent.claims.writers.table import write_table
from precedent.claims.writers.whole import STANDARD_OUTPUT, whole_or_nothing
from precedent.monitoring.report import BarPlot, Block, Grid, Heading, Report
from precedent.providers.brief import CAUTION, RULES, shown
from precedent.providers.findings import REPEATING, SURPRISING, Check, Finding
from precedent.service.providers.leads import STATUS_WORDS, Lead, Leads, Profile

COLUMNS = ("npi", "specialty", "anomaly_score", "resembles", "rules", "codes", "not_evaluated", "provider_org_id")
HEADER = (*COLUMNS, "status", "name")


def is_table(out: str) -> bool:
    if out not in STANDARD_OUTPUT and Path(out).suffix.lower() not in (".jsonl", ".csv", ".xlsx"):
        raise PrecedentError("Give --out a name that ends in .jsonl, .csv or .xlsx.")
    return Path(out).suffix.lower() in (".csv", ".xlsx")


def write_findings(out: str, leads: Leads) -> None:
    if is_table(out):
        write_table(out, HEADER, table_rows(leads.everyone()))
        return
    with whole_or_nothing(out) as file:
        for finding, status in leads.everyone():
            row = asdict(finding) | {"not_evaluated": list(finding.not_evaluated), "status": status}
            row["labelled"] = row.pop("labeled")  # as JSON has always spelled it
            file.write(json.encode(row) + b"\n")


def table_rows(findings: Iterable[tuple[Finding, str]]) -> Iterator[list[object]]:
    for finding, status in findings:
        lists = {"codes": [code.code for code in finding.codes], "not_evaluated": list(finding.not_evaluated)}
        yield [*(lists[name] if name in lists else getattr(finding, name) for name in COLUMNS), status, finding.name]


def called(finding: Finding) -> str:
    return f"{finding.name} ({finding.npi})" if finding.name else finding.npi


def reasons(finding: Finding) -> list[str]:
    found = [RULES[rule].title for rule in finding.rules]
    if finding.signals["surprise"] >= SURPRISING:
        found.insert(0, f"Bills like {in_words(finding.resembles)}" if finding.resembles else "Unusual codes")
    if finding.signals["repetition"] >= REPEATING and "intensity" not in finding.rules:
        found.append("Repeated services")
    return found


def list_report(leads: Sequence[Lead], total: int) -> Report:
    rows = [
        [called(x), in_words(x.specialty), f"{x.anomaly_score:.3f}", "; ".join(reasons(x)), lead.status, lead.ref]
        for lead in leads
        for x in [lead.finding]
    ]
    grid = Grid(["Provider", "Specialty", "Score", "What stands out", "Status", "Ref"], rows)
    return Report(f"The {len(leads):,} most unusual of {total:,} providers", [grid, CAUTION])


def profile_report(profile: Profile) -> Report:
    finding, brief = profile.lead.finding, profile.brief
    corrected = f" Its label was {finding.labeled}, and was corrected from NPPES." if finding.labeled else ""
    blocks: list[Block] = [
        f"Ranked {finding.rank:,} of {profile.providers:,}, with a score of {finding.anomaly_score:.3f}. "
        f"The finding is {STATUS_WORDS[profile.lead.status]}.{corrected} {CAUTION}"
    ]
    for title, sentences in (
        ("What stands out", brief.stands_out),
        ("Innocent explanations", brief.innocent_explanations),
        ("What to check next", brief.check_next),
    ):
        blocks += [Heading(title), *sentences] if sentences else []
    if brief.written_by == "model":
        blocks.append("A language model wrote this brief. Each number in it is in the evidence.")
    blocks += [Heading("Beside its peers"), rule_grid(finding), *peer_plots(finding)]
    rows = [[x.npi or "Another organization's", x.specialty, f"{x.similarity:g}"] for x in profile.neighbors]
    blocks += [Heading("Nearest in mix of procedures"), Grid(["NPI", "Specialty", "Similarity"], rows)] if rows else []
    rows = [[f"{x.at:%Y-%m-%d}", x.by, x.verdict, x.note] for x in profile.reviews]
    blocks += [Heading("Reviews"), Grid(["Day", "By", "Verdict", "Note"], rows)] if rows else []
    return Report(f"Provider {called(finding)}, {in_words(finding.specialty)}", blocks)


def rule_grid(finding: Finding) -> Grid:
    rows = [
        [RULES[x.rule].title, *(shown(x, figure) for figure in (x.value, x.peer_median, x.limit)), _result(x)]
        for x in sorted(finding.checks, key=lambda check: not check.fired)
    ]
    rows += [[RULES[rule].title, "", "", "", f"Not evaluated: {why}"] for rule, why in finding.not_evaluated.items()]
    return Grid(["Rule", "This provider", "Peers' median", "Limit", "Result"], rows)


def _result(check: Check) -> str:
    words = ["Fired" if check.fired else "Passed" if check.value <= check.limit else "Passed, on a small count"]
    if check.day:
        words.append(f"{'since' if check.rule == 'excluded' else 'on'} {check.day}")
    if check.year:
        words.append(f"in {check.year}")
    if check.other_npi:
        words.append(f"with {check.other_npi}")
    peers = f"; {check.peers:,} peers{' in its state' * check.peers_in_state}" if check.peers else ""
    return " ".join(words) + peers


def peer_plots(finding: Finding) -> list[BarPlot]:
    """For the rules that fired, and for the codes that belong to another specialty."""
    plots = [
        BarPlot(
            RULES[check.rule].title,
            ["This provider", "Limit", "Peers' median"],
            [check.value, check.limit, check.peer_median],
            "percent" if "%" in RULES[check.rule].unit else "number",
        )
        for check in finding.checks
        if check.fired and check.peer_median is not None
    ]
    if codes := finding.codes[:3]:
        labels = [f"{code.code}, {name}" for code in codes for name in (finding.specialty, finding.resembles)]
        shares = [share for code in codes for share in (code.billed_by_own, code.billed_by_resembled)]
        plots.append(BarPlot("Providers who bill each code", labels, shares, "percent"))
    return plots
