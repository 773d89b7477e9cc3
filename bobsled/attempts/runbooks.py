"""Runs one command of a runbook: on a clean checkout, with that runbook's credentials and hosts and no others."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bobsled.attempts.runtime import Context
from bobsled.attempts.workbench import Workbench
from bobsled.contracts.attempts import Site
from bobsled.contracts.releases import Runbook
from bobsled.environments.logs import Log
from bobsled.environments.supervision import Exit, Watch
from bobsled.errors import BobsledError
from bobsled.limits import COMMAND_LOG_AT_EACH_END


def log_path(directory: Path) -> Path:
    """Redacted, and written as the command prints."""
    return directory / "runbook.log"


def _cannot_start(program: str, site: Site, workspace: Path) -> str | None:
    """Looked for beforehand: status 127 afterwards could as well come from a script that had got halfway."""
    if "/" in program and not program.startswith("/"):
        path = workspace / program
        found = path.is_symlink() or shutil.which(path)
        return None if found else f"{program} is not an executable file at that commit. Check its name and its mode."
    has_an_image = site.environment.execution not in ("sandbox", "native")
    return None if has_an_image or shutil.which(program, path=site.path) else f"{program} was not found. Check PATH."


def run_runbook(runbook: Runbook, argv: tuple[str, ...], site: Site, context: Context, told: Mapping[str, str]) -> Exit:
    """`not_started` only if nothing ran. There is no set-up: install scripts must not run beside a credential."""
    environment = site.environment.but(allow_hosts=runbook.allow_hosts, stage_hosts={}, test_resources=())
    site = site.but(environment=environment, setup=(), registries=(), workspaces=site.workspaces.but(copy_ignored=()))
    credentials = {name: context.secrets[name] for name in runbook.credential_env}
    (directory := Path(site.directory)).mkdir(mode=0o700)
    with Log(log_path(directory), context.runtime.redactor(context.secrets), COMMAND_LOG_AT_EACH_END) as log:
        try:
            # Its checkout is never given back to the pool: it has been beside a credential.
            bench = Workbench(site, replace(context, env={**credentials, **told}), "checks")
            bench.folder.clear_run()
            bench.check_out(log.note)
            command = bench.command(argv, log.note)
        except (BobsledError, OSError) as error:
            log.note(str(error))
            return Exit("not_started")
        stopping = context.cancel.is_set() and "The control plane was stopping."
        if problem := stopping or _cannot_start(argv[0], site, bench.folder.workspace):
            log.note(problem)
            return Exit("not_started")
        ended = bench.execution.run(command, Watch(context.cancel, runbook.timeout_minutes * 60, log.write))
        for host in bench.network.refused:
            log.note(f"{host} was refused. To allow it, add it to this runbook's `allow_hosts`.")
        return ended
