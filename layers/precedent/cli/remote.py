"""Any command, against a stack on AWS. It is parsed here, and run there: a new command needs no code for this.

The files that it names go with it, and its --out comes back. Those of `train`, `score` and `learn` can be large, so
they are read here and sent in parts.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec
from click.core import ParameterSource

from precedent.claims.problems import PrecedentError
from precedent.claims.readers.files import read_files
from precedent.claims.writers.json_claims import claim_to_json
from precedent.claims.writers.whole import STANDARD_OUTPUT, whole_or_nothing
from precedent.cli import terminal
from precedent.cli.decisions import Tally, exit_if_held
from precedent.cli.reading import print_problems
from precedent.cloud.requests import Command
from precedent.reference.importers.fetching import fetch, is_address, name_in
from precedent.service.export import check_destination
from precedent.service.intake import Intake
from precedent.service.login import signed_in
from precedent.service.receipts import given_by

if TYPE_CHECKING:
    from precedent.cloud.deployment import Deployment

LONG = ("train", "score", "evaluate", "costs train", "providers scan", "reference add", "doctor")  # Glue jobs
_TABLES = " Its tables have point-in-time recovery: see Restoring the tables, in docs/operations/runbook.md."
LOCAL_ONLY = {  # and what to do instead
    "watch": " Put the files in its inbox.",
    "serve": " It serves the API and the pages itself, at its Url output.",
    "token": " It takes only Cognito's tokens: see docs/reference/api.md.",
    "backup": _TABLES,
    "restore": _TABLES,
}
_WHERE = click.Command(
    None, params=[click.Option(["--stack"]), click.Option(["--as-job"], is_flag=True)], add_help_option=False
)


@contextmanager
def reaching(name: str) -> Iterator["Deployment"]:
    try:
        from botocore.exceptions import BotoCoreError, ClientError

        from precedent.cloud.deployment import Deployment
    except ModuleNotFoundError:
        raise PrecedentError('A stack needs the `aws` extra: pip install ".[aws]"') from None
    try:
        yield Deployment(name)
    except (BotoCoreError, ClientError) as error:
        raise PrecedentError(f"Could not work with the stack {name}. {error}") from None


def on_stack(root: click.Context, words: list[str]) -> bool:
    """Run this command line on the stack. False if it is one to run here after all."""
    own = _WHERE.make_context("precedent", list(words), ignore_unknown_options=True, allow_extra_args=True)
    args, named, as_job = own.args, own.params["stack"], own.params["as_job"]
    stack = named or os.environ.get("PRECEDENT_STACK")
    if not stack or not args or args[0].startswith("-"):
        return False
    if args[0] in ("dead-letters", "smoke-test"):  # they have the options themselves
        words[:] = [*args, "--stack", stack, *["--as-job"] * as_job]
        return False
    context = _parsed(root, args)
    name, given = context.command_path.removeprefix(root.command_path).strip(), context.params
    home = context.get_parameter_source("home")
    if home is None or home is ParameterSource.COMMANDLINE or name in LOCAL_ONLY:
        if named or (home and home is not ParameterSource.COMMANDLINE):
            what = f"`{name}`{' with --home' * bool(given.get('home'))}"
            raise click.UsageError(f"{what} does not run on a stack.{LOCAL_ONLY.get(name, '')}")
        return False
    if home is ParameterSource.ENVIRONMENT and not named:
        raise click.UsageError("PRECEDENT_HOME and PRECEDENT_STACK are both set. Give --home or --stack.")
    if given.get("engine") == "spark":
        raise click.UsageError("On a stack, bulk work always runs on Spark. Leave --engine out.")
    with reaching(stack) as deployment:
        if given.get("release") or given.get("hold"):
            from precedent.cli.remote_release import release_on
            from precedent.cloud.deployment import new_id

            intake = release_on(deployment, new_id(), given)
        elif name == "score" and given["files"]:
            intake = _score(deployment, given)
        elif name == "learn":
            intake = _learn(deployment, given)
        elif name == "train" and given["files"]:
            intake, _ = _load(deployment, given, scoring=False)
            terminal.print_intake(intake)
            _forward(deployment, _without(args, given["files"]), None, as_job=True)
        else:
            intake = _forward(deployment, args, context, as_job or name in LONG)
    terminal.finish(intake)
    return True


def _parsed(context: click.Context, args: list[str]) -> click.Context:
    """That of the innermost command. Help and mistakes of usage are dealt with here."""
    while isinstance(group := context.command, click.Group) and args:
        name, command, args = group.resolve_command(context, args)
        assert command
        if isinstance(command, click.Group) and args and not args[0].startswith("-"):
            context = click.Context(command, context, name)
        else:
            return command.make_context(name, list(args), context)
    return context


def _load(deployment: "Deployment", given: dict[str, Any], scoring: bool) -> tuple[Intake, Any]:
    from precedent.cloud.deployment import new_id
    from precedent.cloud.parts import Order

    order = Order(new_id(), scoring, given["org"], given.get("dry_run", False))
    with terminal.progress_bars("Sending claims") as progress:
        readings = given_by(read_files(given["files"], given["column_map"]), signed_in(), order.id)
        report = deployment.load(order, readings, progress)
    if report.error:
        terminal.print_intake(report.intake)
        raise PrecedentError(report.error)
    return report.intake, order


def _score(deployment: "Deployment", given: dict[str, Any]) -> Intake:
    if out := given["out"]:
        check_destination(out, given["files"])
    intake, order = _load(deployment, given, scoring=True)
    tally = Tally()
    tally.deliver(deployment.decisions(order), out)
    tally.conclude(intake, out)
    exit_if_held(tally.routes, given["fail_on"])
    return intake


def _learn(deployment: "Deployment", given: dict[str, Any]) -> Intake:
    intake, _ = _load(deployment, given, scoring=False)
    terminal.print_intake(intake)
    answer = deployment.ask_admin({"refresh": True})
    if "postponed" in answer:
        ending = "kept them. The stack cannot learn them just now, and will do so by itself."
    elif answer["trained"]:
        ending = "learned from them."
    else:
        ending = "kept them. There is no model yet: run `precedent train` to build one."
    click.echo(f"Read {terminal.counted(intake.claims, 'claim')}, and {ending}")
    return intake


def _forward(deployment: "Deployment", args: list[str], context: click.Context | None, as_job: bool) -> Intake:
    """Gives what the readers here left out. Exits if the command there did not do everything."""
    from precedent.cloud.deployment import new_id

    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else 0
    command, intake = Command(new_id(), [], {}, deployment.caller(), columns), Intake()
    stand_ins = _pack(context, command, intake) if context else {}
    command.lines = [[_replaced(word, stand_ins) for word in args]]
    answer = None if as_job else deployment.run(command)
    if not answer or answer.needs_job:
        click.echo("This runs as a Glue job, which takes minutes to start and goes on if you leave.", err=True)
        answer = deployment.run_job(command)
    for ours, theirs in sorted(stand_ins.items(), key=lambda pair: pair[1], reverse=True):
        answer.stdout, answer.stderr = (
            x.replace(theirs.encode(), ours.encode()) for x in (answer.stdout, answer.stderr)
        )
        if theirs in answer.files:  # only where the user asked for one
            with whole_or_nothing(ours) as file:
                file.write(answer.files[theirs])
    click.echo(answer.stdout, nl=False)
    click.echo(answer.stderr, nl=False, err=True)
    if answer.status:
        raise SystemExit(answer.status)
    return intake


def _pack(context: click.Context, command: Command, intake: Intake) -> dict[str, str]:
    """Add the files that the command line names. Gives the name on the stack of each, and of the output."""
    stand_ins: dict[str, str] = {}
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        for ours in map(str, value if isinstance(value, tuple) else [value] if value else []):
            path = Path(ours)
            theirs = f"{command.id}-{len(stand_ins):04}-{path.absolute().name}"  # a name may give a type or a year
            if parameter.name == "out":
                if ours in STANDARD_OUTPUT:
                    continue
                if not path.absolute().parent.is_dir():
                    raise PrecedentError(f"Cannot write {ours}: its folder does not exist.")
            elif (context.info_name, parameter.name) == ("similar", "claim") and (ours == "-" or path.exists()):
                command.files[theirs] = _as_json_lines(ours, context.params["column_map"], intake)
            elif not isinstance(parameter.type, click.Path):
                continue
            elif is_address(ours):  # the stack may have no way to the internet
                theirs = f"{theirs.removesuffix(path.name)}{name_in(ours)}"
                command.files[theirs] = fetch(ours)
            elif path.is_dir():
                inside = (each for each in path.rglob("*") if each.is_file())
                command.files |= {f"{theirs}/{each.relative_to(path).as_posix()}": each.read_bytes() for each in inside}
            else:
                command.files[theirs] = sys.stdin.buffer.read() if ours == "-" else path.read_bytes()
            stand_ins[ours] = theirs
    return stand_ins


def _as_json_lines(path: str, column_map: dict[str, str], intake: Intake) -> bytes:
    """Spares a quick look-up the job that reading a table would need. Each claim keeps its line number if it can."""
    lines: list[bytes] = []
    for reading in read_files([path], column_map):
        print_problems(reading)
        intake.rejections += reading.rejections
        for claim, position in zip(reading.claims, reading.positions):
            lines += [b""] * (position - 1 - len(lines))
            lines.append(msgspec.json.encode(claim_to_json(claim)))
    if not lines:
        raise PrecedentError(f"Nothing was done, because {path} holds no claim that could be used.")
    return b"\n".join(lines)


def _replaced(word: str, stand_ins: dict[str, str]) -> str:
    option, equals, value = word.partition("=")
    if option.startswith("--") and value in stand_ins:
        return option + equals + stand_ins[value]
    return stand_ins.get(word, word)


def _without(args: list[str], files: tuple[str, ...]) -> list[str]:
    return [args[0], *(word for word in args[1:] if word not in files)]
