"""`precedent train`."""

from functools import partial
from typing import TYPE_CHECKING

import click

from precedent.cli.actor import signed_in
from precedent.cli.options import engine_options, home_option, org_option
from precedent.cli.reading import reading_options
from precedent.tuning import import_lightgbm_alone

if TYPE_CHECKING:
    from precedent.monitoring.accuracy import Contest
    from precedent.service.train import Trained


@click.command("train")
@click.argument("files", nargs=-1, metavar="[FILE]...", type=click.Path(allow_dash=True))
@click.option("--no-promote", is_flag=True, help="Build and test the model, but leave the live one in place.")
@org_option
@reading_options
@engine_options
@home_option
def command(
    files: tuple[str, ...],
    no_promote: bool,
    org: str,
    column_map: dict[str, str],
    engine: str,
    master: str | None,
    home: str | None,
) -> None:
    """Build a model from past claims and their outcomes.

    Give a year of history if you have it: an export with a row for each service line, or a folder of 837s and 835s.
    The files are added to what is already stored. With no FILE, it retrains on that alone; once a month is plenty.
    The new model goes live unless it does worse than the live one on recent claims.
    """
    from precedent.cli import terminal
    from precedent.cli.second_process import in_second_process
    from precedent.cli.workers import executor_for, started_for
    from precedent.service.intake import add_history
    from precedent.service.stores import open_stores
    from precedent.service.x12_reading import read_files_on

    import_lightgbm_alone()
    from precedent.service.workflow import train

    stores = open_stores(home)
    with (
        terminal.naming_rejections(),
        terminal.progress_bars("Reading claims") as progress,
        executor_for(stores, home, engine, master) as executor,
    ):
        intake = add_history(stores, read_files_on(started_for(files, executor), files, column_map), org)
        terminal.print_intake(intake)
        meanwhile = partial(in_second_process, home)
        results = train(
            stores, progress, promote=not no_promote, who=signed_in(), executor=executor, meanwhile=meanwhile
        )
    for trained in results:
        click.echo(summary(trained))
    terminal.finish(intake)


def summary(trained: "Trained") -> str:
    from precedent.cli.terminal import counted

    fitted, tested = trained.calibration, trained.backtest.size
    lines = [f"Model {trained.version}: {counted(trained.claims, 'resolved claim')}, {trained.denials:,} denied."]
    if trained.set_aside:
        lines.append(
            f"{trained.set_aside:,} more were accepted with `reviewed` set to no, and are not taken as clean. "
            "If a payment is all that matters to you, leave that column out."
        )
    if trained.contest:
        lines.append(_contest_in_words(trained.contest, trained.rival))
    if not trained.live:
        lines.append(
            f"Model {trained.rival} stays live, and has learned all the history. "
            f"To switch to the new one: precedent models promote {trained.version}"
        )
        return "\n".join(lines)
    if trained.rival:
        lines[-1] += " It is now live; `precedent models rollback` goes back."
    promises = [
        f"{verb} at a risk of {threshold:.0%} or {side}"
        for verb, threshold, side in (
            ("passes", fitted.pass_threshold, "less"),
            ("flags", fitted.flag_threshold, "more"),
        )
        if threshold is not None
    ]
    if promises:
        lines.append(f"Tested on the latest {tested:,}. It {' and '.join(promises)}.")
    else:
        lines.append(
            f"Tested on the latest {tested:,}, which cannot prove a pass or a flag safe. Until enough outcomes have "
            "been learned, a claim with nothing against it passes with no promise, and a serious finding flags."
        )
    return "\n".join(lines)


def _contest_in_words(contest: "Contest", rival: str | None) -> str:
    from precedent.cli.terminal import counted

    claims = f"{counted(contest.claims, 'recent claim')} that neither was fitted to"
    if contest.new_loss is None:
        return f"There is too little to compare it with model {rival} on: {claims}."
    verdict = "worse than" if contest.worse else "no worse than"
    return f"It did {verdict} model {rival} on {claims}: log loss {contest.new_loss:.3f} to {contest.live_loss:.3f}."
