"""`precedent codes`."""

import click

from precedent.claims.reasons import REASONS
from precedent.claims.relabeling import Reclassification, UserClass
from precedent.cli.actor import by_option
from precedent.cli.options import home_option, json_option
from precedent.cli.reading import printable

payer_option = click.option("--payer", default="", metavar="ID", help="Only for this payer. Default: all.")
org_option = click.option("--org", default="", metavar="ID", help="Only for this organization. Default: all.")


@click.group("codes")
def command() -> None:
    """Look up payers' codes, and change how an adjustment code is read."""


@command.command("explain")
@click.argument("codes", nargs=-1, required=True, metavar="CODE...")
@json_option
def explain(codes: tuple[str, ...], as_json: bool) -> None:
    """Say what the codes on one line or claim mean, and what to do.

    For example: precedent codes explain CO-16 N382, or precedent codes explain A7:562:82
    """
    from precedent.claims import meaning
    from precedent.claims.reasons import REGISTRY
    from precedent.cli.terminal import print_json

    found = meaning.explain(meaning.outcome_with(codes))
    if as_json:
        print_json(found)
        return
    lines = [f"{each.code}  {each.meaning or '(not described here)'}" for each in found.details]
    if found.reason:
        lines += ["", f"If nothing was paid: {REGISTRY[found.reason].label.lower()}, for the {found.team} team."]
        lines.append(f"{meaning.REMEDY_LABELS[found.remedy]}: {found.next_step}")
    click.echo("\n".join(map(printable, lines)))


@command.command("list")
@json_option
@home_option
def show(as_json: bool, home: str | None) -> None:
    """Show the codes that have been reclassified."""
    from precedent.cli.terminal import print_json
    from precedent.service.reclassifying import reclassifications
    from precedent.service.stores import open_stores

    rules = reclassifications(open_stores(home))
    if as_json:
        print_json(rules)
        return
    for rule in rules:
        scope = f"{rule.payer_id or 'every payer'}, {rule.org or 'every organization'}"
        click.echo(printable(f"{rule.carc:<5}{rule.code_class} {rule.reason}".rstrip() + f"  ({scope})"))
    if not rules:
        click.echo("No code has been reclassified.")


@command.command("reclassify")
@click.argument("carc", metavar="CODE")
@click.option(
    "--as",
    "code_class",
    type=click.Choice(["denial", "neutral", "cost_share", "pend"]),
    default="denial",
    help="A line that is wholly adjusted under a neutral code needs no work. Default: denial.",
)
@click.option("--reason", type=click.Choice(REASONS), help="For a denial: why, and so which team works it.")
@payer_option
@org_option
@by_option
@home_option
def reclassify(
    carc: str, code_class: UserClass, reason: str | None, payer: str, org: str, who: str, home: str | None
) -> None:
    """Read an adjustment code another way, in stored claims and new ones.

    For example: precedent codes reclassify 97 --as neutral --payer 87726
    """
    from precedent.service import reclassifying, workflow
    from precedent.service.monitoring.watched import known_org
    from precedent.service.stores import open_stores

    stores = open_stores(home)
    known_org(stores, org or None)
    rule = Reclassification(carc=carc, code_class=code_class, reason=reason or "", payer_id=payer)
    before = stores.log.position()
    reclassifying.reclassify(stores, rule, [org] if org else [], who)
    workflow.learn(stores)
    patients = len(stores.log.changed_since(before))
    click.echo(
        f"Reclassified. Patients whose claims were labeled again: {patients:,}. `precedent codes undo` takes it back."
    )


@command.command("undo")
@click.argument("carc", metavar="CODE")
@payer_option
@org_option
@by_option
@home_option
def undo(carc: str, payer: str, org: str, who: str, home: str | None) -> None:
    """Give a code its usual class and reason again."""
    from precedent.service import reclassifying, workflow
    from precedent.service.stores import open_stores

    stores = open_stores(home)
    reclassifying.undo(stores, carc, payer, [org] if org else [], who)
    workflow.learn(stores)
    click.echo("Undone. Stored claims are labeled as they were before.")
