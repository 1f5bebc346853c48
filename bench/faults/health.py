"""What an operator's monitoring sees: each replica's /readyz and /metrics, and `headwater doctor`."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client.parser import text_string_to_metric_families

from bench.faults.processes import Deployment, Replica

_ALARMS = ("sweep_failing", "job_failing", "troubles")


@dataclass(frozen=True)
class Symptoms:
    """How an outage must show."""

    readiness_check: str
    gauge: str  # One that has left its healthy value: its name without the prefix, then its label if any.
    doctor_check: str


def hidden_symptoms(deployment: Deployment, symptoms: Symptoms) -> Iterator[str]:
    """Lists where a replica does not show the outage."""
    for replica in (*deployment.up("web"), *deployment.up("worker")):
        status, failed = _readiness(replica)
        # While it can record clicks, a process that takes them over HTTP must stay in its load balancer.
        wanted = 200 if replica.over_http and symptoms.readiness_check != "database" else 503
        if status != wanted or symptoms.readiness_check not in failed:
            yield f"/readyz of {replica.log.stem} answers {status} with {failed}"
        if symptoms.gauge not in _alarms(replica):
            yield f"/metrics of {replica.log.stem} does not show {symptoms.gauge}"


def remaining_symptoms(deployment: Deployment) -> Iterator[str]:
    """Lists where a replica does not look healthy."""
    for replica in deployment.replicas:
        status, failed = _readiness(replica)
        if status != 200 or failed:
            yield f"/readyz of {replica.log.stem} answers {status} with {failed}"
        if alarms := _alarms(replica):
            yield f"/metrics of {replica.log.stem} shows {alarms}"


def failed_by_doctor(deployment: Deployment) -> dict[str, str]:
    """Returns the detail of each check that failed, if the exit code says so too."""
    result = deployment.run("doctor", "--json")
    checks = json.loads(result.stdout)["checks"] if result.exit_code else []
    return {check["name"]: check["detail"] for check in checks if check["status"] == "failed"}


def _readiness(replica: Replica) -> tuple[int, dict[str, str]]:
    status, body = replica.get("/readyz")
    checks = json.loads(body)["checks"] if status in (200, 503) else {}
    return status, {name: problem for name, problem in checks.items() if problem != "ok"}


def _alarms(replica: Replica) -> list[str]:
    status, body = replica.get("/metrics")
    found = [] if status == 200 else [f"status {status}"]
    for family in text_string_to_metric_families(body):
        name = family.name.removeprefix("headwater_")
        for sample in family.samples:
            if (name in _ALARMS and sample.value) or (name == "database_up" and not sample.value):
                found.append(" ".join([name, *sample.labels.values()]))
    return found
