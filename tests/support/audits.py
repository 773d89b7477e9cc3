"""What an audit found, in few words."""

from bobsled.records.audit import audit


def links(target, *args, **how):
    """The links that are broken in the last change."""
    report = audit(target.path, *args, **how)
    broken = {found["link"] for found in report["changes"][-1]["breaks"]}
    assert not (broken and report["ok"])
    return broken


def said(target, *args, **how):
    return " ".join(found["message"] for found in audit(target.path, *args, **how)["changes"][-1]["breaks"])


def statuses(rows):
    return [row["status"] for row in rows]
