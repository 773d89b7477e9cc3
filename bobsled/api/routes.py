"""HTTP wiring: POST /v1/NAME with a JSON object calls the operation of that name."""

import asyncio
import inspect
import json
import logging
from collections.abc import Callable
from concurrent.futures import Executor
from functools import cache
from typing import Any

from aiohttp import web
from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from bobsled.client.protocol import BUILD_HEADER
from bobsled.engine.core import Engine
from bobsled.engine.operations import (
    alarms,
    checking,
    decisions,
    effects,
    eval_imports,
    eval_runs,
    github,
    grants,
    incidents,
    ledger,
    metrics,
    new,
    overview,
    pages,
    promoting,
    publishing,
    reading,
    releases,
    repositories,
    routing,
    runners,
    settings,
)
from bobsled.engine.variables import VariablesNeeded
from bobsled.errors import BobsledError, InvalidInput
from bobsled.limits import in_mb

log = logging.getLogger(__name__)
Operation = Callable[..., Any]
_LISTED: tuple[Operation, ...] = (
    *checking.OPERATIONS,
    *decisions.OPERATIONS,
    *reading.OPERATIONS,
    *repositories.OPERATIONS,
    *routing.OPERATIONS,
    *runners.OPERATIONS,
    *effects.OPERATIONS,
    *grants.OPERATIONS,
    *publishing.OPERATIONS,
    *releases.OPERATIONS,
    *incidents.OPERATIONS,
    *eval_imports.OPERATIONS,
    *eval_runs.OPERATIONS,
    *metrics.OPERATIONS,
    *github.OPERATIONS,
    new.new,
    alarms.alarms,
    overview.overview,
    overview.pulse,
    overview.waiting,
    pages.artifact,
    pages.artifact_diff,
    pages.diff,
    pages.diff_page,
    pages.log_page,
    pages.look,
    promoting.promote,
    settings.controls,
    settings.first_config,
    settings.routing,
    settings.save_routing,
    ledger.eval_counts,
    ledger.ledger_accept_loss,
    ledger.ledger_export,
    ledger.ledger_import,
    ledger.ledger_rebuild,
    ledger.ledger_verify,
    ledger.table,
    ledger.tables,
)
OPERATIONS = {operation.__name__: operation for operation in _LISTED}
_HTTP_STATUS = {1: 500, 2: 400, 3: 409}
_LARGEST_REQUEST = 64 * 1024 * 1024


@cache
def _arguments_of(operation: Operation) -> type[BaseModel]:
    _, *parameters = inspect.signature(operation).parameters.values()
    fields: dict[str, Any] = {p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters}
    return create_model(operation.__name__, __config__=ConfigDict(extra="forbid"), **fields)


def error_body(error: BobsledError) -> dict[str, Any]:
    needs = {"needs": error.names} if isinstance(error, VariablesNeeded) else {}
    return {"error": {"code": error.code, "message": error.message, "exit_status": error.exit_status, **needs}}


def _failure(error: BobsledError) -> web.Response:
    return web.json_response(error_body(error), status=_HTTP_STATUS[error.exit_status])


def _invalid(error: ValidationError) -> InvalidInput:
    first = error.errors()[0]
    problem = first["msg"].removeprefix("Value error, ")
    if first["type"] == "string_pattern_mismatch":
        given, pattern = first["input"], first["ctx"]["pattern"]
        problem = f"{given!r:.80} does not have the form {pattern}" if given.strip() else "it must not be empty"
    return InvalidInput("invalid_input", f"{'.'.join(map(str, first['loc'])) or 'The request'}: {problem}. Correct it.")


def _call(engine: Engine, name: str, body: bytes) -> web.Response:
    try:
        if name not in OPERATIONS:
            raise InvalidInput("invalid_input", f"The control plane has no operation {name}. Run `bobsled stop`.")
        try:
            arguments = _arguments_of(OPERATIONS[name]).model_validate_json(body)
        except ValidationError as error:
            raise _invalid(error) from None
        result = OPERATIONS[name](engine, **dict(arguments))
    except BobsledError as error:
        return _failure(error)
    except OSError as error:
        return _failure(BobsledError("system", f"{error}. Mend that, and run the command again."))
    except Exception as error:
        log.exception("%s failed.", name)
        where = engine.plant.home / "control.log"
        return _failure(BobsledError("internal_error", f"Bobsled failed with {type(error).__name__}; see {where}."))
    if isinstance(result, bytes):
        return web.Response(body=result, content_type="application/vnd.apache.arrow.stream")
    return web.Response(text=json.dumps(result), content_type="application/json")


def application(engine: Engine, threads: Executor, build: str, stop: asyncio.Event) -> web.Application:
    async def handle(request: web.Request) -> web.Response:
        try:
            name, body, busy = request.match_info["name"], await request.read(), engine.scheduler.busy()
        except ConnectionResetError:
            # The client was ended halfway through asking, which is no fault to log.
            raise web.HTTPBadRequest from None
        except web.HTTPRequestEntityTooLarge:
            return _failure(InvalidInput("invalid_input", f"The request is over {in_mb(_LARGEST_REQUEST)}. Send less."))
        if name == "stop":
            stop.set()
            return web.json_response({"stopped": True, "interrupted": busy})
        # After an upgrade the old control plane steps down, but never while it would cut off an agent.
        if request.headers.get(BUILD_HEADER, build) != build and not busy:
            stop.set()
        if stop.is_set():
            return _failure(BobsledError("stopping", "The control plane is stopping. Run the command again."))
        return await asyncio.get_running_loop().run_in_executor(threads, _call, engine, name, body)

    app = web.Application(client_max_size=_LARGEST_REQUEST)
    app.router.add_post("/v1/{name}", handle)
    return app
