"""`precedent costs`."""

from datetime import date
from typing import TYPE_CHECKING, Any, get_args

import click

from precedent.claims.problems import PrecedentError
from precedent.cli.actor import signed_in
from precedent.cli.costs_estimate import estimate
from precedent.cli.costs_files import SHOWN, files_argument, write_rows, year_option
from precedent.cli.options import home_option, json_option, org_option
from precedent.cli.reading import printable, reading_options
from precedent.cli.reporting import report_options, show
from precedent.stores.worklist import Cause
from precedent.tuning import import_lightgbm_alone

if TYPE_CHECKING:
    from precedent.costs.model import About


@click.group("costs")
def command() -> None:
    """Estimate what claims will pay, find underpayments, and forecast."""


command.add_command(estimate)


@command.command(short_help="Learn rates from remittances or CMS's files.")
@files_argument
@year_option
@org_option
@reading_options
@home_option
def train(files: tuple[str, ...], year: int | None, org: str, column_map: dict[str, str], home: str | None) -> None:
    """Learn rates from remittances, or from CMS's provider-and-service files.

    Claims and remittances are added to what is stored; with no FILE, it learns from that alone, as `precedent train`
    also does. CMS files replace the last Medicare model, so give all the years together.
    """
    from precedent.claims.readers.files import read_files
    from precedent.cli import terminal
    from precedent.cli.workers import executor_for
    from precedent.service.admin.forget import apply_retention
    from precedent.service.costs.medicare import cms_files, read_cms, train_medicare
    from precedent.service.costs.train import train_contracts
    from precedent.service.intake import Intake, add_history
    from precedent.service.stores import open_stores
    from precedent.service.workflow import learn

    stores, public, intake = open_stores(home), {file: cms_files(file) for file in files}, Intake()
    if any(public.values()) and not all(public.values()):
        other = next(file for file, found in public.items() if not found)
        raise PrecedentError(f"{other} is not a CMS file that can be read. Train on CMS files and on claims apart.")
    with terminal.naming_rejections(), terminal.progress_bars("Learning rates"):
        if any(public.values()):
            rows = read_cms([path for paths in public.values() for path in paths], intake, year)
            intake.stop_if_nothing()
            terminal.print_intake(intake)
            import_lightgbm_alone()
            said = [_summary("Medicare rates", "row", train_medicare(stores, rows))]
        else:
            terminal.print_intake(intake := add_history(stores, read_files(files, column_map), org))
            apply_retention(stores)
            learn(stores)
            with executor_for(stores, home) as executor:
                fitted = train_contracts(stores, executor)
            if not fitted.models:
                raise PrecedentError("No stored line is paid with an allowed amount. Give remittances, or CMS files.")
            said = [_summary("Payers' rates", "paid line", about) for about in fitted.models]
    click.echo("\n".join(said))
    terminal.finish(intake)


def _summary(what: str, noun: str, about: "About") -> str:
    from precedent.monitoring.report import counted

    if about.median_error is None:
        return f"{what}: {counted(about.lines, noun)}, too few to test. The ranges are not calibrated."
    tested = f"{'later' if about.horizon > 0 else 'held-back'} {noun}s"
    return f"{what}: {counted(about.lines, noun)}. Tested on {tested}, the median error was {about.median_error:.1%}."


@command.command(short_help="List lines that were paid too little.")
@click.option("--org", metavar="ID", help="Only this organization's lines.")
@click.option("--out", metavar="FILE", help="Write them all to a .jsonl, .csv or .xlsx file.")
@json_option
@home_option
def underpaid(org: str | None, out: str | None, as_json: bool, home: str | None) -> None:
    """List paid lines below their contract, or well below what their payer normally allows, most dollars first.

    It only reads: `learn` and `train` keep the list current.
    """
    from precedent.service.costs.underpaid import Underpaid, underpaid_report, underpayments
    from precedent.service.export import check_destination
    from precedent.service.stores import open_stores

    if out:
        check_destination(out)
    stores = open_stores(home)
    found = underpayments(stores, _orgs(stores, org), limit=None if out or as_json else SHOWN, who=signed_in())
    if out:
        write_rows(out, Underpaid, [found.items])
    if as_json or not out:
        show(underpaid_report(found, SHOWN), found.items, as_json, None)


@command.command(short_help="Group underpayments, and draft a demand letter.")
@click.option("--org", metavar="ID", help="Only this organization's lines.")
@click.option("--payer", default="", metavar="ID", help="With --cause: print a letter for this payer.")
@click.option("--cause", type=click.Choice(get_args(Cause)), help="With --payer.")
@click.option("--out", metavar="FILE", help="With --payer: write the lines to an .xlsx or .csv file, to enclose.")
@json_option
@home_option
def recovery(org: str | None, payer: str, cause: str | None, out: str | None, as_json: bool, home: str | None) -> None:
    """Group the open underpayments by payer and cause; or, for one group, print a demand letter."""
    from precedent.claims.writers.table import write_table
    from precedent.service.costs import recovery
    from precedent.service.costs.underpaid import open_lines
    from precedent.service.stores import open_stores

    if bool(payer) != bool(cause) or (out and not (payer and out.lower().endswith((".xlsx", ".csv")))):
        raise click.UsageError("A letter needs --payer and --cause. With them, --out takes an .xlsx or .csv file.")
    stores = open_stores(home)
    if not cause:
        groups = recovery.recovery_groups(stores, _orgs(stores, org))
        show(recovery.recovery_report(groups), groups, as_json, None)
        return
    lines = open_lines(stores, _orgs(stores, org), payer=payer, cause=cause, who=signed_in())
    letter = recovery.demand_letter(stores, lines, date.today())
    if out:
        write_table(out, recovery.FOR_PAYERS, map(recovery.for_payer, lines))
    click.echo("\n".join(map(printable, letter.splitlines())))


def _orgs(stores: Any, org: str | None) -> list[str] | None:
    from precedent.service.monitoring.watched import known_org

    known = known_org(stores, org)
    return None if known is None else [known]


@command.command()
@files_argument
@click.option(
    "--by",
    multiple=True,
    type=click.Choice(["code", "state", "specialty", "place", "payer"]),
    help="A series for each. Repeat it to cross two. Default: code.",
)
@click.option("--code", help="Only this procedure code.")
@click.option("--state", help="Only this state.")
@click.option("--specialty", help="Only this specialty.")
@click.option("--place", help="Only this place of service; F or O in CMS's files.")
@click.option("--payer", help="Only this payer.")
@click.option(
    "--measure",
    type=click.Choice(["allowed", "payment", "services", "spending"]),
    help="The first two are for one service. Default: allowed, or payment where that is all there is.",
)
@click.option("--years", type=click.IntRange(1, 3), default=3, help="How far ahead. Default: 3.")
@click.option("--source", type=click.Choice(["remittances", "medicare"]), help="Default: your own remittances.")
@click.option("--org", metavar="ID", help="Only this organization's remittances.")
@report_options
@home_option
def forecast(files: tuple[str, ...], by: tuple[str, ...], as_json: bool, out: str | None, **chosen: Any) -> None:
    """Forecast one to three years ahead, with ranges.

    From what `costs train` learned; or from FILEs of CMS's, by provider, by geography or by code, for several years.
    """
    from precedent.cli import terminal
    from precedent.service.costs import forecast as costs_forecast
    from precedent.service.intake import Intake
    from precedent.service.stores import open_stores

    home, org, source, measure, years = map(chosen.pop, ("home", "org", "source", "measure", "years"))
    intake = Intake()
    if files:
        from precedent.service.costs.medicare import read_yearly

        source, history = "medicare", read_yearly(files, intake)
        terminal.print_intake(intake)
    else:
        stores = open_stores(home)
        source, history = costs_forecast.stored_history(stores, source, _orgs(stores, org))
    found = costs_forecast.forecast(source, history, by or ["code"], chosen, measure, years, None if as_json else SHOWN)
    show(costs_forecast.forecast_report(found, SHOWN), found, as_json, out)
    terminal.finish(intake)
