"""`precedent evaluate`."""

import click

from precedent.cli.options import engine_options, home_option
from precedent.cli.reporting import report_options, show
from precedent.monitoring.report import Report
from precedent.tuning import import_lightgbm_alone


@click.command("evaluate")
@click.option("--compare", is_flag=True, help="Also try the usual scikit-learn models on the same features.")
@click.option("--org", metavar="ID", help="Grade only this organization's claims.")
@report_options
@engine_options
@home_option
def command(
    compare: bool, org: str | None, as_json: bool, out: str | None, engine: str, master: str | None, home: str | None
) -> None:
    """Test on your own history: train on the earlier claims, and score the latest fifth as if they were new.

    It takes about as long as `train`, and changes nothing.
    """
    from precedent.cli import terminal
    from precedent.cli.workers import executor_for
    from precedent.monitoring.evaluation_report import evaluation_report
    from precedent.service.stores import open_stores

    import_lightgbm_alone()
    from precedent.service.monitoring.evaluate import TOO_LITTLE, evaluate
    from precedent.service.monitoring.watched import known_org

    stores = open_stores(home)
    org = known_org(stores, org)
    with terminal.progress_bars("Reading claims") as progress, executor_for(stores, home, engine, master) as executor:
        evaluation = evaluate(stores, org=org, compare=compare, progress=progress, executor=executor)
    if evaluation is None:
        show(Report("Evaluation", [TOO_LITTLE]), {"message": TOO_LITTLE}, as_json, out)
    else:
        show(evaluation_report(evaluation), evaluation, as_json, out)
