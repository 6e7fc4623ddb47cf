"""Pages from templates. Every value is escaped, and no page has an inline script or style that we did not write."""

import re
from base64 import b64encode
from datetime import date
from functools import cache
from hashlib import sha256
from http import HTTPStatus
from pathlib import Path
from typing import get_args
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.datastructures import URL
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse

from precedent.claims.meaning import REMEDY_LABELS
from precedent.claims.reasons import REGISTRY
from precedent.claims.registry import LABELS
from precedent.claims.specialties import specialty_name
from precedent.monitoring.report import Plot, counted, figure
from precedent.monitoring.report_svg import svg
from precedent.service.worklist.statuses import STATUS_LABELS, WriteOffReason, statuses_for
from precedent.web.hosting import Hosting
from precedent.web.sections import NAVIGATION

_WORDS = {
    **LABELS,
    **{str(status): label for status, label in STATUS_LABELS.items()},
    "not_sent": "Not sent",
    "undo_status": "Status taken back",
    "auto_flag": "Fix before sending",
    "review_suggested": "Worth a look",
    "human_review": "Unusual claim",
    "pass": "Clear to send",
    **{name: reason.label for name, reason in REGISTRY.items()},
    **{str(remedy): label for remedy, label in REMEDY_LABELS.items()},
    "patient": "Patient's share",
    "awaiting": "Awaiting an answer",
    "before": "Before submission",
}
# An error may end by naming a command, which is of no use to someone in a browser.
_COMMANDS = re.compile(r"(Run|See) `precedent (costs train|train|reference).*")
_ON_A_PAGE = "An operator can load tables and train under Setup."
_MESSAGES = ("message", "problem", "trial_error")


def page(connection: HTTPConnection, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    def link(path: str = "", **changes: object) -> str:
        """With this page's query, and any changes to it."""
        query = urlencode({**connection.query_params, **changes})
        return (path or here) + (query and f"?{query}")

    here, caller = connection.scope["path"], getattr(connection.state, "caller", None)
    values |= {name: _COMMANDS.sub(_ON_A_PAGE, str(values[name])) for name in _MESSAGES if values.get(name)}
    context = {"caller": caller, "here": here, "link": link, **values}
    return HTMLResponse(_templates().get_template(template).render(context), status)


def error_page(connection: HTTPConnection, status: int, message: str) -> HTMLResponse:
    if status == 401 or not getattr(connection.state, "caller", None):
        provider = connection.app.state.site.hosting.identity_provider
        message = message if connection.scope["path"] == "/sign-in" else ""
        return page(connection, "sign_in.html", status, message=message, provider=provider, next=_asked_for(connection))
    return page(connection, "error.html", status, title=HTTPStatus(status).phrase, message=message)


def _asked_for(connection: HTTPConnection) -> str:
    """Where to go once signed in: the page that was asked for, or the one whose form was being sent."""
    if connection.scope["path"] == "/sign-in":
        return connection.query_params.get("next", "")
    url = connection.url if connection.scope["method"] == "GET" else URL(connection.headers.get("referer", ""))
    return url.path + (url.query and f"?{url.query}")


def see(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303)


def content_policy(hosting: Hosting) -> str:
    """The sign-in page can fetch nothing, so its style and script are inline, and allowed by their hashes."""
    style, script = (b64encode(sha256(_static(f"sign-in.{x}").encode()).digest()).decode() for x in ("css", "js"))
    reachable = " ".join(
        filter(None, ["'self'", hosting.upload_origin, (hosting.identity_provider or {}).get("origin")])
    )
    return (
        f"default-src 'none'; script-src 'self' 'sha256-{script}'; style-src 'self' 'sha256-{style}'; "
        f"img-src 'self' data:; connect-src {reachable}; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )


@cache
def _static(name: str) -> str:
    return (Path(__file__).with_name("static") / name).read_text(encoding="utf-8")


def _words(name: str) -> str:
    return _WORDS.get(name) or specialty_name(name) or name[:1].upper() + name[1:].replace("_", " ")


def _chance(probability: float) -> str:
    return "<1%" if probability < 0.005 else ">99%" if probability >= 0.995 else f"{probability:.0%}"


def _day(day: date | str | None) -> str:
    day = date.fromisoformat(day) if isinstance(day, str) else day
    return f"{day:%b} {day.day}, {day.year}" if day else "–"


def _money(dollars: float | None) -> str:
    return "–" if dollars is None else f"{'−' * (dollars < 0)}${abs(dollars):,.2f}"


def _plot(plot: Plot) -> Markup:
    return Markup(svg(plot))


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("precedent.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals.update(navigation=NAVIGATION, inline=lambda name: Markup(_static(name)))
    templates.globals.update(statuses_for=statuses_for, write_off_reasons=get_args(WriteOffReason))
    templates.filters.update(words=_words, chance=_chance, day=_day, plot=_plot, counted=counted, number="{:,}".format)
    templates.filters.update(
        options=lambda values, worded=False: [(value, _words(value) if worded else value) for value in values],
        dollars=lambda value: figure(value, "dollars"),
        percent=lambda value: figure(value, "percent"),
        cents=lambda value: _money(value and value / 100),
        money=_money,
        named=lambda ids, names: sorted(((x, names.get(x) or x) for x in ids), key=lambda pair: pair[::-1]),
    )
    return templates
