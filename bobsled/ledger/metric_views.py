"""Every metric as one relation, whatever it came from."""

from bobsled.contracts.metrics import OWN_PREFIXES

# Not a breach that its band only logs, nor one of a measurement that says nothing about the service.
_IS_OWN = " OR ".join(f"starts_with(metric, '{prefix}')" for prefix in OWN_PREFIXES)
_FAILURES = f"(FROM incidents WHERE (tier <> 'log' OR over_budget) AND NOT ({_IS_OWN}))"
_MENDINGS = """(
SELECT repository_id, "at", simulated FROM measurements WHERE metric = 'bobsled.deploy_failed' AND value = 0
UNION ALL SELECT repository_id, "at", unnest([false, true]) FROM rollbacks
)"""
# A failed deploy that an incident names is that incident, and is not counted twice.
_RESTORES = f"""
SELECT i.repository_id, i.opened_at, i.restored_at, coalesce(c.simulated, false) AS simulated,
       i.release_change_id AS change_id
FROM {_FAILURES} i LEFT JOIN changes c ON c.id = i.release_change_id
UNION ALL
SELECT f.repository_id, f."at", p."at", f.simulated, f.change_id
FROM (FROM measurements WHERE metric = 'bobsled.deploy_failed' AND value = 1) f
ASOF LEFT JOIN {_MENDINGS} p
  ON p.repository_id = f.repository_id AND p.simulated = f.simulated AND p."at" > f."at"
WHERE NOT EXISTS (FROM {_FAILURES} i WHERE i.release_change_id = f.change_id)
"""
MEASURED = f"""
SELECT repository_id, metric, "at", value, simulated, change_id FROM measurements
UNION ALL
SELECT repository_id, 'bobsled.change_failed', "at",
       (value = 1 OR EXISTS (FROM {_FAILURES} i WHERE i.release_change_id = m.change_id) OR EXISTS (
           FROM rollbacks r JOIN changes c ON c.repository_id = r.repository_id AND c.landed_commit = r.commit
           WHERE c.id = m.change_id
       ))::DOUBLE, simulated, change_id
FROM measurements m WHERE metric = 'bobsled.deploy_failed'
UNION ALL
SELECT repository_id, 'bobsled.restore_seconds', coalesce(restored_at, opened_at), epoch(restored_at - opened_at),
       simulated, change_id
FROM ({_RESTORES})
UNION ALL
SELECT repository_id, 'github.pr_merge_seconds', merged_at, epoch(merged_at - created_at), simulated, NULL
FROM github_pulls WHERE merged_at IS NOT NULL
UNION ALL
SELECT repository_id, unnest(['github.run_failed', 'github.run_seconds', 'github.run_repeated']), ended_at,
       unnest([(conclusion <> 'success')::DOUBLE, epoch(ended_at - started_at), (attempt > 1)::DOUBLE]),
       simulated, NULL
FROM github_runs WHERE conclusion IN ('success', 'failure', 'timed_out', 'startup_failure')
"""
"""What Bobsled derives. A null value is one that is unknown, or not known yet."""

STORED = """
SELECT repository_id, metric, "at", value, source, rowid AS position FROM metric_points
UNION ALL SELECT repository_id, metric, "at", value, 'poll', rowid FROM unsealed_points
"""
METRICS = f"""
SELECT repository_id, metric, "at", value, source, false AS simulated, NULL::VARCHAR AS change_id FROM ({STORED})
UNION ALL
SELECT repository_id, metric, "at", value, split_part(metric, '.', 1), simulated, change_id
FROM ({MEASURED}) WHERE value IS NOT NULL
"""
