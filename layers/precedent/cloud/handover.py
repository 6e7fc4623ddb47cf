"""No function goes through a history of more than MOST_CLAIMS. Past that, it asks for the Glue job."""

from precedent.cloud.connections import stores

MOST_CLAIMS = 500_000  # that a function can read whole, in 3 GB and well within 15 minutes


def history_size() -> int:
    """Roughly, in claims. It takes longer with what has changed lately, and not with the history."""
    copy = stores().log_copy
    assert copy
    return copy.size()


def has_outgrown() -> bool:
    return history_size() > MOST_CLAIMS
