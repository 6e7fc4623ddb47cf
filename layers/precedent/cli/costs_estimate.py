"""`precedent costs estimate`."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import click

from precedent.cli.costs_files import SHOWN, files_argument, write_rows, year_option
from precedent.cli.options import home_option, json_option, org_option
from precedent.cli.reading import reading_options
from precedent.cli.reporting import show

if TYPE_CHECKING:
    from precedent.costs.estimator import Estimate

_QUESTION = {
    "procedure_code": ("--code", "Estimate this one procedure, in place of a FILE."),
    "payer_id": ("--payer", "With --code: the payer."),
    "plan_type": ("--plan-type", "With --code: such as medicare or commercial_ppo."),
    "locality": ("--locality", "With --code: Medicare's, such as TX-18."),
    "provider_specialty": ("--specialty", "With --code: such as cardiology."),
    "state": ("--state", "With --code: such as TX."),
    "place_of_service": ("--place", "With --code: the place of service, such as 11."),
    "modifiers": ("--modifiers", 'With --code: such as "26 RT".'),
    "units": ("--units", "With --code: 1 unless given."),
    "service_date": ("--date", "With --code: the date of service."),
    "billed_amount": ("--charge", "With --code: the billed charge."),
}
_TERMS = {
    "deductible_left": ("--deductible-left", "Plan terms: dollars of the deductible not yet met."),
    "coinsurance": ("--coinsurance", "Plan terms: the patient's share, such as 0.2."),
    "copay": ("--copay", "Plan terms: dollars, once a claim."),
    "out_of_pocket_left": ("--out-of-pocket-left", "Plan terms: dollars until the maximum is reached."),
    "supplemental": ("--supplemental", "Plan terms: the share of the patient's part that a second plan pays."),
}


def _line_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for name, (flag, text) in reversed((_QUESTION | _TERMS).items()):
        command = click.option(flag, name, type=float if name in _TERMS else str, help=text)(command)
    return command


@click.command(short_help="Estimate the allowed amount and the patient's share.")
@files_argument
@click.option("--out", metavar="FILE", help="Write a row for each line to a .jsonl, .csv or .xlsx file.")
@_line_options
@click.option("--medicaid", is_flag=True, default=None, help="Plan terms: Medicaid pays second, so the patient owes 0.")
@json_option
@year_option
@org_option
@reading_options
@home_option
def estimate(
    files: tuple[str, ...],
    out: str | None,
    as_json: bool,
    year: int | None,
    org: str,
    column_map: dict[str, str],
    home: str | None,
    **given: Any,
) -> None:
    """Estimate the allowed amount and the patient's share, as P10, P50 and P90.

    FILE holds claims, or CMS's rows; the charge is used when it is there. Plan terms apply afresh to each claim. On a
    terminal it shows a table, and in a pipe it prints JSON Lines. Nothing is stored.
    """
    from precedent.claims.readers.files import read_files
    from precedent.cli import terminal
    from precedent.service.costs.estimate import answer_question, estimate_readings, live_estimator, read_terms
    from precedent.service.export import check_destination
    from precedent.service.intake import Intake
    from precedent.service.stores import open_stores

    given = {name: value for name, value in given.items() if value is not None}
    question = {name: given.pop(name) for name in _QUESTION if name in given}
    if (files and question) or not (files or "procedure_code" in question):
        raise click.UsageError("Give a FILE, or else --code and what else is known of the line.")
    if out:
        check_destination(out, files)
    stores, intake, terms = open_stores(home), Intake(), read_terms(given)

    def of_files() -> Iterator[list["Estimate"]]:
        from itertools import groupby

        from precedent.service.costs.medicare import cms_files, estimate_cms, read_cms

        for public, names in groupby(files, cms_files):
            if public:
                yield from estimate_cms(live_estimator(stores), read_cms(public, intake, year), terms)
            else:
                yield from estimate_readings(stores, read_files(names, column_map), intake, org, terms)
        intake.stop_if_nothing()

    question |= {"provider_org_id": org, "plan_terms": given}
    with terminal.naming_rejections():
        _deliver(of_files() if files else [answer_question(stores, question)], out, as_json)
    terminal.print_intake(intake)
    terminal.finish(intake)


def _deliver(batches: Iterable[list["Estimate"]], out: str | None, as_json: bool) -> None:
    from precedent.costs.estimator import Estimate
    from precedent.service.costs.estimate import estimates_report

    if out or not (as_json or sys.stdout.isatty()):
        write_rows(out or "-", Estimate, batches)
    else:
        estimates = [each for batch in batches for each in batch]
        show(estimates_report(estimates, SHOWN), estimates, as_json, None)
