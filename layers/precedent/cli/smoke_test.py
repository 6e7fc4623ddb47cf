"""`precedent smoke-test`."""

import click


@click.command("smoke-test")
@click.option("--stack", envvar="PRECEDENT_STACK", required=True, metavar="NAME", help="The deployed stack.")
@click.option("--as-job", is_flag=True, help="Remove the claim in a Glue job, and not in the admin function.")
def command(stack: str, as_job: bool) -> None:
    """Send a made-up claim and its outcome through a stack on AWS, check them, and remove them.

    The bus carries one ClaimScored for it, whose provider_org_id begins with SMOKE-TEST-.
    Exit status: 0, every step passed; 1, one failed.
    """
    from precedent.cli.remote import reaching

    failed = False
    with reaching(stack) as deployment:
        from precedent.cloud.smoke import SmokeTest

        for step in SmokeTest(deployment, as_job=as_job).run():
            click.echo(f"FAILED  {step.name}\n        {step.problem}" if step.problem else f"ok      {step.name}")
            failed |= bool(step.problem)
    if failed:
        raise SystemExit(1)
