"""`precedent score`."""

import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import click

from precedent.cli.options import engine_options, home_option, org_option
from precedent.cli.reading import reading_options

if TYPE_CHECKING:
    from precedent.engine.decision import Decision
    from precedent.service.executor import Executor
    from precedent.stores.decisions import AnyDecision, Decided
    from precedent.stores.interface import Stores


def _files_or_open(context: click.Context, _argument: click.Parameter, files: tuple[str, ...]) -> tuple[str, ...]:
    stored, release = context.params.get("stored"), context.params.get("release")
    if (bool(files) == bool(stored) and not (release and not files)) and not context.resilient_parsing:
        raise click.UsageError("Give either FILE... or --open.")
    return files


@click.command("score")
@click.argument("files", nargs=-1, metavar="FILE...", type=click.Path(allow_dash=True), callback=_files_or_open)
@click.option(
    "--open", "stored", is_flag=True, is_eager=True, help="In place of files: the stored claims that await their payer."
)
@click.option("--out", metavar="FILE", help="Write every decision to a .jsonl, .csv or .xlsx file.")
@click.option(
    "--release", metavar="FILE", is_eager=True, help="Write the 837s' claims that are fit to send to this file."
)
@click.option("--hold", metavar="FILE", help="With --release: write the rest to this file.")
@click.option("--dry-run", is_flag=True, help="Do not remember these claims or their decisions.")
@click.option(
    "--fail-on",
    type=click.Choice(["flag", "review"]),
    help="Exit with status 3 if any claim is flagged; with review, if any does not pass.",
)
@org_option
@reading_options
@engine_options
@home_option
def command(
    files: tuple[str, ...],
    stored: bool,
    out: str | None,
    release: str | None,
    hold: str | None,
    dry_run: bool,
    fail_on: str | None,
    org: str,
    column_map: dict[str, str],
    engine: str,
    master: str | None,
    home: str | None,
) -> None:
    """Say how likely each claim is to be denied, and why.

    \b
    Each claim gets one of four recommendations:
      pass              low risk: send it
      auto_flag         likely to be denied: fix it first
      review_suggested  in between, or the evidence is thin
      human_review      unlike any claim on record

    On a terminal it shows the claims with the most money at risk. In a pipe it prints every decision as JSON Lines.
    With no model yet, it goes by the published edits, eligibility responses and your rules alone.
    Claims are remembered, to spot duplicates and to join their remittances; scoring one again updates it.
    With --open it prints only a summary, unless it is given --out.

    A release also takes the held claims that a person has since cleared. With no FILE, it takes only those.
    """
    from precedent.cli import terminal
    from precedent.cli.decisions import Tally, exit_if_held
    from precedent.cli.workers import executor_for, started_for
    from precedent.service.export import check_destination
    from precedent.service.intake import Intake
    from precedent.service.stores import open_stores
    from precedent.service.workflow import score
    from precedent.service.x12_reading import read_files_on

    if stored and (org or column_map):
        raise click.UsageError("--org and --map are for files, and --open reads none.")
    if (hold or release) and (stored or not release or bool(files) != bool(hold)):
        raise click.UsageError("Give FILE... with both --release and --hold, or --release alone.")
    if out:
        check_destination(out, files)
    stores, intake, tally = open_stores(home), Intake(), Tally()
    left_over = click.get_current_context().ensure_object(list)
    if stored:
        with terminal.progress_bars("Scoring open claims"), executor_for(stores, home, engine, master) as executor:
            summary, routes = _score_open(stores, executor, out, dry_run)
        click.echo(summary, err=out == "-")
        exit_if_held(routes, fail_on)
        return
    with (
        terminal.naming_rejections(),
        terminal.progress_bars("Reading claims") as progress,
        executor_for(stores, home, engine, master) as executor,
    ):
        readers = started_for(files, executor)
        scoring = partial(score, stores, intake=intake, org=org, dry_run=dry_run, progress=progress, executor=executor)
        if release:
            from precedent.service.release.splitting import release_files

            split = release_files(
                stores, files, scoring, intake, release=release, hold=hold, org=org, dry_run=dry_run, readers=readers
            )
            left_over.append(split)
        batches = [split.decided] if release else scoring(read_files_on(readers, files, column_map))
        if files:
            tally.deliver(_outlines(batches, left_over), out)
    if files:
        tally.conclude(intake, out)
    if release:
        click.echo(split.summary(release, hold), err=True)
    exit_if_held(tally.routes, fail_on)
    terminal.finish(intake)


def _outlines(batches: Iterable[list["Decided"]], left_over: list[object]) -> Iterator["AnyDecision"]:
    batch: list[Decided] = []
    for batch in batches:
        yield from (each.outline for each in batch)
    left_over.append(batch)


def _score_open(stores: "Stores", executor: "Executor", out: str | None, dry_run: bool) -> tuple[str, Counter[str]]:
    from precedent.cli.terminal import counted
    from precedent.cloud.names import BUS
    from precedent.service.export import write_decisions
    from precedent.service.rescore import Announce, Rescored, score_open

    announce: Announce | None = None
    total = Rescored()
    if os.environ.get(BUS):
        from precedent.cloud.events import announce_all

        announce = announce_all
    shards = score_open(stores, executor, dry_run=dry_run, with_decisions=bool(out), announce=announce)

    def decisions() -> Iterator["Decision"]:
        for shard in shards:
            total.routes.update(shard.routes)
            total.replaced += shard.replaced
            yield from shard.decisions()

    write_decisions(out, decisions()) if out else deque(decisions(), maxlen=0)
    lines = [f"Scored {counted(total.routes.total(), 'open claim')}."]
    lines += [f"  {route:<17}{count:>8,}" for route, count in total.routes.most_common()]
    lines.append(f"{'Would store' if dry_run else 'Stored'} {counted(total.replaced, 'new or changed decision')}.")
    return "\n".join(lines + [f"Wrote {out}"] * (out not in (None, "-"))), total.routes
