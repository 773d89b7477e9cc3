"""What the peers do, in their own environment: `python peer_jobs.py JOB ARGUMENT...`."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def bernstein_log(events: str) -> None:
    """Write the events of a Bobsled export into Bernstein's audit log, through its own writer."""
    from bernstein.core.security.audit import AuditLog

    log = AuditLog(Path(".sdd/audit"))
    with Path(events).open() as lines:
        for event in map(json.loads, lines):
            log.log(event["type"], event["actor"], "change", event["change_id"] or "", json.loads(event["payload"]))


def dbos_steps(payload: str, steps: str, writers: str) -> None:
    """Print how many durable steps a second that many workflows make together."""
    from dbos import DBOS

    DBOS(config={"name": "peer", "system_database_url": "sqlite:///dbos.sqlite", "log_level": "ERROR"})

    @DBOS.step()
    def step(number: int) -> str:
        return f"{number} {payload}"

    @DBOS.workflow()
    def workflow(count: int) -> None:
        for number in range(count):
            step(number)

    DBOS.launch()
    workflow(20)
    each, start = int(steps) // int(writers), time.perf_counter()
    with ThreadPoolExecutor(int(writers)) as pool:
        list(pool.map(workflow, [each] * int(writers)))
    print(each * int(writers) / (time.perf_counter() - start))
    DBOS.destroy()


if __name__ == "__main__":
    {"bernstein_log": bernstein_log, "dbos_steps": dbos_steps}[sys.argv[1]](*sys.argv[2:])
