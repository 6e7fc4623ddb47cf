"""`precedent serve`."""

import gc
import os
import signal
import socket
import sys
import tempfile
from contextlib import suppress

import click

from precedent.claims.problems import PrecedentError
from precedent.cli.actor import signed_in
from precedent.cli.options import home_option
from precedent.tuning import import_lightgbm_alone

LOOPBACK = "127.0.0.1"
GRACE_SECONDS = 5  # for requests that are under way when it is told to stop


@click.command("serve")
@click.option("--port", type=click.IntRange(0, 65535), default=8750, show_default=True, help="0 takes any free port.")
@click.option("--rate", type=click.IntRange(1), help="Requests a second that one caller may make. Default: 1,000.")
@home_option
def command(port: int, rate: int | None, home: str | None) -> None:
    """Serve the worklist and the HTTP API, on this machine only.

    It prints a link that signs you in once, as an operator. Other people and programs need a `precedent token`.
    New outcomes and new models are picked up as they come.
    """
    import uvicorn

    import_lightgbm_alone()
    from precedent.service.auth import tokens
    from precedent.service.auth.callers import Caller
    from precedent.service.score import NoModel, scorer_for
    from precedent.service.stores import open_stores
    from precedent.service.workflow import learn
    from precedent.web.app import create_app
    from precedent.web.gate import RATE
    from precedent.web.local import LocalHosting
    from precedent.web.stalls import StallTimeout

    try:
        listener = socket.create_server((LOOPBACK, port), backlog=1024)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise PrecedentError(f"Cannot listen on port {port}: {cause}. Choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    stores = open_stores(home)
    if not stores.database:
        raise PrecedentError("`serve` is for a home folder. Name one with --home.")
    learn(stores)  # of any outcomes that were logged, and not yet learned
    hosting = LocalHosting(stores, processes=True)
    tempfile.tempdir = str(hosting.spool.folder)  # so that a server that is killed leaves nothing outside the home
    app = create_app(stores, hosting, rate=rate or RATE)
    with suppress(NoModel):
        scorer_for(stores, "")  # so that the first claim does not wait for the model to load
    link = tokens.issue_link(stores, Caller(signed_in(), "operator"))
    gc.freeze()
    sys.setswitchinterval(0.001)  # a request should not wait 5 ms each time that the engine has the interpreter
    # There is no access log, since an address may hold a claim's number. The audit trail has every view.
    config = uvicorn.Config(
        app,
        http=StallTimeout,
        timeout_graceful_shutdown=GRACE_SECONDS,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        click.echo(
            f"Sign in with this link, which works once, within the hour:\n\n"
            f"  http://{LOOPBACK}:{listener.getsockname()[1]}/sign-in?link={link}\n\nPress Ctrl+C to stop."
        )
        uvicorn.Server(config).run([listener])
    hosting.stop()
    os._exit(0)  # without waiting for a thread that is still on a long request: every write is safe to cut off
