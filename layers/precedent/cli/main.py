"""The `precedent` command. Each subcommand is imported only when it is run, so that a short job starts quickly."""

import importlib
import os
import sys

import click

from precedent.claims.problems import PrecedentError
from precedent.tuning import collect_seldom, multiply_on_one_thread, never_free

# Each is `command` in the module of the same name, in the order that --help lists them.
COMMANDS = (
    "demo",
    "score",
    "reference",
    "train",
    "learn",
    "watch",
    "serve",
    "token",
    "report",
    "similar",
    "alerts",
    "rules",
    "archetypes",
    "drift",
    "costs",
    "contracts",
    "convert",
    "files",
    "aliases",
    "codes",
    "review",
    "override",
    "audit",
    "evaluate",
    "fairness",
    "providers",
    "models",
    "forget",
    "settings",
    "doctor",
    "backup",
    "restore",
    "dead-letters",
    "smoke-test",
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = f"precedent.cli.{cmd_name.replace('-', '_')}"
        return importlib.import_module(module).command if cmd_name in COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Hands the whole command line over when it is meant for a stack on AWS."""
        wanted = os.environ.get("PRECEDENT_STACK") or any(word.startswith("--stack") for word in args)
        if wanted and not ctx.resilient_parsing and importlib.import_module("precedent.cli.remote").on_stack(ctx, args):
            ctx.exit()
        return super().parse_args(ctx, args)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="claim-precedent")
def precedent() -> None:
    """Check health claims before they go to the payer.

    Start with `precedent score FILE` on an 837, which needs no history, or with `precedent demo`. Then load CMS's
    tables with `reference`, `train` once on past claims and their answers, and `learn` from each remittance.

    To work on a stack on AWS, add --stack NAME to a command, or set PRECEDENT_STACK.

    Exit status: 0, all done; 1, some claims were rejected and the rest done; 2, nothing done.
    """


def run(args: list[str] | None = None, left_over: list[object] | None = None) -> int:
    """Gives the exit status. The command puts in `left_over` what it has made that would be slow to free."""
    try:
        precedent.main(args, prog_name="precedent", obj=left_over)
    except (PrecedentError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        return 2
    except SystemExit as ending:
        return int(ending.code or 0)


def main() -> None:
    collect_seldom()
    multiply_on_one_thread()
    left_over: list[object] = []
    status = run(None, left_over)
    never_free(left_over)
    sys.exit(status)
