"""How an endpoint is declared. In a path, ~ is the repository."""

import re
from collections import namedtuple

from tests.support.github.state import Denied

Request = namedtuple("Request", "query body headers")
Route = namedtuple("Route", "method path handle reply request kind key status")
ROUTES = []


def route(method, path, reply, *, request=None, kind=None, key=None):
    """`reply` and `request` name schemas, `kind` a mutation, and `key` the list in a page that is an object."""

    def declare(handle):
        status = 201 if method == "POST" and kind else 200
        ROUTES.append(Route(method, re.compile(path), handle, reply, request, kind, key, status))
        return handle

    return declare


def found(value):
    if not value:
        raise Denied(404, "Not Found")
    return value


def user(login):
    return login and {"login": login}


def web(fake, path):
    return f"https://{fake.host}/{fake.repository}/{path}"
