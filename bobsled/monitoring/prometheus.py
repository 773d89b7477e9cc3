"""A metric that is the answer to one instant query of Prometheus."""

import asyncio
import json
import math
import threading
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import aiohttp
from yarl import URL

from bobsled.contracts.metrics import MetricSource
from bobsled.environments.outbound import proxy_for, tls_context
from bobsled.errors import BobsledError
from bobsled.limits import MB, in_mb

_TICK_SECONDS = 0.1
_LARGEST_ANSWER = 4 * MB


def measure(source: MetricSource, credentials: Sequence[str], cancel: threading.Event) -> float:
    try:
        status, body = asyncio.run(_unless_cancelled(source, credentials, cancel))
    except TimeoutError:
        raise _failure(source, f"gave no answer in {source.timeout_seconds:g} seconds.") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise _failure(source, f"cannot be reached ({error}). Check that it is up, and its address.") from None
    if status in (401, 403):
        raise _failure(source, f"refused the request with status {status}. Check this metric's `credential_env`.")
    try:
        return _value(source, json.loads(body))
    except (ValueError, KeyError, TypeError, IndexError, RecursionError):
        remedy = "Give its own address, without /api/v1 or /graph; redirects are not followed."
        raise _failure(source, f"answered with status {status}, and not as Prometheus does. {remedy}") from None


def _failure(source: MetricSource, problem: str) -> BobsledError:
    return BobsledError("metric_source", f"Prometheus at {source.prometheus} {problem}")


def _value(source: MetricSource, answer: Any) -> float:
    if answer["status"] != "success":
        raise _failure(source, f"rejected the query: {answer['error']}")
    # A sum over only some of the data would look like a real drop. Some versions list mere hints here too.
    if warnings := [w for w in answer.get("warnings") or () if not str(w).startswith("PromQL info")]:
        raise _failure(source, f"warned that the answer may be partial or wrong: {warnings[0]}")
    kind, result = answer["data"]["resultType"], answer["data"]["result"]
    if kind not in ("scalar", "vector"):
        raise _failure(source, f"answered with a {kind}. Write a query that gives one number, such as avg(...).")
    if kind == "vector" and not result:
        raise _failure(source, "has no data for the query. Check its names, and that the target is being scraped.")
    if kind == "vector" and len(result) > 1:
        raise _failure(source, f"answered with {len(result)} series. Make them one, with sum(...) or max(...).")
    if kind == "vector" and "value" not in result[0]:
        raise _failure(source, "answered with a histogram. Take one number of it, with histogram_quantile(...).")
    _, text = result if kind == "scalar" else result[0]["value"]
    if not math.isfinite(value := float(text)):
        raise _failure(source, f"answered {text}, which is no measurement. A ratio does so when there is no traffic.")
    return value


async def _unless_cancelled(
    source: MetricSource, credentials: Sequence[str], cancel: threading.Event
) -> tuple[int, bytes]:
    asking = asyncio.create_task(_ask(source, credentials))
    while not (await asyncio.wait([asking], timeout=_TICK_SECONDS))[0]:
        if cancel.is_set():
            raise _failure(source, "had not answered when the control plane stopped.")
    return asking.result()


def _authorization(credentials: Sequence[str]) -> dict[str, str]:
    if len(credentials) == 2:
        return {"Authorization": f"Basic {b64encode(':'.join(credentials).encode()).decode()}"}
    return {"Authorization": f"Bearer {credentials[0].strip()}"} if credentials else {}


async def _ask(source: MetricSource, credentials: Sequence[str]) -> tuple[int, bytes]:
    url = URL(f"{str(source.prometheus).rstrip('/')}/api/v1/query")
    proxy = proxy_for(url.scheme, url.host or "", url.port or 0)
    # Without TLS there is no CONNECT to carry the proxy's login.
    plain_login = proxy.headers if proxy and url.scheme == "http" else {}
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(source.timeout_seconds)) as session,
        session.post(
            url,
            data={"query": source.query, "timeout": f"{source.timeout_seconds:f}"},
            headers=_authorization(credentials) | plain_login,
            allow_redirects=False,
            ssl=tls_context() if url.scheme == "https" else True,
            proxy=proxy.url if proxy else None,
            proxy_headers=proxy.headers if proxy else None,
        ) as response,
    ):
        body = bytearray()
        # A query that forgets to aggregate can match every series of the server, at every poll.
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > _LARGEST_ANSWER:
                remedy = "Write a query that gives one number, with sum(...) or max(...)."
                raise _failure(source, f"answered with over {in_mb(_LARGEST_ANSWER)}. {remedy}")
        return response.status, bytes(body)
