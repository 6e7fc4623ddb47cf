"""`precedent aliases`."""

from collections import Counter
from typing import TYPE_CHECKING

import click

from precedent.cli.actor import signed_in
from precedent.cli.options import home_option, json_option
from precedent.cli.reading import printable

if TYPE_CHECKING:
    from precedent.ledger.aliasing import Party

kind_argument = click.argument("kind", type=click.Choice(["payer", "org"]))


@click.group("aliases")
def command() -> None:
    """Say which ids mean the same payer or organization.

    A payer may sign its 835s with another id than the one you bill, and a group may bill under many NPIs.
    """


@command.command("list")
@json_option
@home_option
def show(as_json: bool, home: str | None) -> None:
    """Show aliases, unmapped ids and waiting remittances."""
    from precedent.cli.terminal import counted, print_json
    from precedent.service.admin.aliases import list_aliases
    from precedent.service.stores import open_stores

    found = list_aliases(open_stores(home).log)
    if as_json:
        print_json(found)
        return
    lines = ["Aliases" if found.aliases else "There are no aliases."]
    lines += [
        f"  {x.kind:<6}{x.alias or '(none)'} -> {x.id}{f'  (learned for {x.provider_org_id})' * x.learned}"
        for x in found.aliases
    ]
    if found.unmapped:
        lines.append("Ids on waiting remittances that no claim has. Map one with `precedent aliases add`.")
        lines += [f"  {x.kind:<6}{x.id}  ({counted(x.remittances, 'remittance')})" for x in found.unmapped]
    lines.append("Waiting to be joined (--json lists each)" if found.waiting else "No remittance is waiting.")
    lines += [f"  {count:>6,}  {cause}" for cause, count in Counter(x.cause for x in found.waiting).most_common()]
    click.echo("\n".join(map(printable, lines)))


@command.command("add")
@kind_argument
@click.argument("alias")
@click.argument("target", metavar="ID")
@json_option
@home_option
def add(kind: "Party", alias: str, target: str, as_json: bool, home: str | None) -> None:
    """Read ALIAS as ID, in stored claims and new ones.

    For example: precedent aliases add payer 1411289245 87726

    Two organizations joined in this way see each other's claims.
    """
    _change(kind, alias, target, as_json, home)


@command.command("remove")
@kind_argument
@click.argument("alias")
@json_option
@home_option
def remove(kind: "Party", alias: str, as_json: bool, home: str | None) -> None:
    """Read ALIAS as itself again. A learned alias is not learned anew."""
    _change(kind, alias, None, as_json, home)


def _change(kind: "Party", alias: str, target: str | None, as_json: bool, home: str | None) -> None:
    from precedent.cli.terminal import print_json
    from precedent.service.admin.aliases import list_aliases, set_alias
    from precedent.service.stores import open_stores

    stores = open_stores(home)
    set_alias(stores, kind, alias, target, who=signed_in())
    found = list_aliases(stores.log)
    if as_json:
        print_json(found)
    else:
        done = "Removed" if target is None else "Added"
        click.echo(f"{done} the alias. Remittances waiting to be joined: {len(found.waiting):,}.")
