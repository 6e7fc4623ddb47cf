"""`precedent learn`."""

import click

from precedent.cli.learning_process import LearningProcess, learning_process
from precedent.cli.options import home_option, org_option
from precedent.cli.reading import print_warnings, printable, reading_options
from precedent.tuning import collect_seldom


@click.command("learn")
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=click.Path(allow_dash=True))
@org_option
@reading_options
@home_option
def command(files: tuple[str, ...], org: str, column_map: dict[str, str], home: str | None) -> None:
    """Take in payers' answers, so that the next claim is scored on them.

    Give 835s, 277s, 999s and 271s, the 837s that were sent, or a table of claims with their line_status; files or
    whole folders. No retraining is needed. Giving a file twice, or files in another order, does no harm. An answer
    whose claim has not been seen is kept until it is.
    """
    collect_seldom(in_bulk=True)
    with learning_process(home, files) as process:
        _learn(files, org, column_map, home, process)


def _learn(
    files: tuple[str, ...], org: str, column_map: dict[str, str], home: str | None, process: LearningProcess | None
) -> None:
    from precedent.claims.readers.files import read_files
    from precedent.cli import terminal
    from precedent.service.admin.forget import apply_retention
    from precedent.service.intake import add_history
    from precedent.service.stores import open_stores
    from precedent.service.workflow import learn
    from precedent.stores.migrations.relearning import files_to_relearn

    stores = open_stores(home)
    if process := process if stores.database else None:
        process.prepare()
    with terminal.naming_rejections(), terminal.progress_bars("Learning"):
        intake = add_history(stores, read_files(files, column_map), org)
        learned = learn(stores, elsewhere=process.refreshing if process else None)
        apply_retention(stores)
    terminal.print_intake(intake)
    if files_left := files_to_relearn(stores):
        print_warnings(["Some labels from release 0.2.0 may be wrong. To correct them, learn these files again:"])
        click.echo("\n".join(printable(f"  {each}") for each in files_left), err=True)
    read = terminal.what_was_read(intake)
    if learned.trained:
        click.echo(f"{read}, and learned from {terminal.counted(learned.lines, 'new or changed line')}.")
    else:
        click.echo(f"{read}, and kept them. There is no model yet: run `precedent train` to build one.")
    terminal.finish(intake)
