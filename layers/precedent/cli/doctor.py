"""`precedent doctor`."""

import click

from precedent.cli.actor import by_option
from precedent.cli.options import home_option, json_option


@click.command("doctor")
@click.option("--repair", is_flag=True, help="Rebuild what can be rebuilt. Without this, nothing is changed.")
@by_option
@json_option
@home_option
def command(repair: bool, who: str, as_json: bool, home: str | None) -> None:
    """Check all that is stored against the outcome log.

    Claims can be scored meanwhile, and `learn` waits. Exit status: 0, nothing is damaged; 1, something is;
    2, nothing could be checked.
    """
    from precedent.cli import terminal
    from precedent.cli.reading import printable
    from precedent.cli.workers import executor_for
    from precedent.service.admin.doctor import doctor
    from precedent.tuning import import_lightgbm_alone

    import_lightgbm_alone()
    with terminal.progress_bars("Checking"):
        checkup = doctor(home, repair=repair, who=who, executor_for=lambda stores: executor_for(stores, home))
    if as_json:
        terminal.print_json(checkup)
    else:
        for each in checkup.findings:
            click.echo(printable(f"{each.part:<13}{each.state:<11}{each.detail} {each.advice}".rstrip()))
        verdict = "Nothing is damaged." if checkup.healthy else "Something is wrong."
        if not repair and (count := sum(each.repairable for each in checkup.findings)):
            verdict += f" `precedent doctor --repair` can fix {terminal.counted(count, 'finding')}."
        click.echo(f"\n{verdict}")
    if not checkup.healthy:
        raise SystemExit(1)
