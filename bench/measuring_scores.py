"""Sets Headwater's answers about each case beside the truth."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

from bench import measuring_truth as truth
from bench.measuring_builds import model_of
from bench.measuring_cases import measurements
from bench.measuring_projects import LATE_DAYS, METRICS


@dataclass
class Measured:
    """What one command reported of all the deploys. Each counter is by "table", "metric" and "input"."""

    reported: Counter = field(default_factory=Counter)
    exact: Counter = field(default_factory=Counter)
    errors: list = field(default_factory=list)
    refusals: Counter = field(default_factory=Counter)  # By that kind, and the reason.
    edits: int = 0  # To tables, views and ephemeral models.
    with_figures: int = 0

    def add(self, kind, where, errors):
        errors = [f"{where}: {error}" for error in errors]
        self.reported[kind] += 1
        self.exact[kind] += not errors
        self.errors += errors

    def refuse(self, kind, reason):
        self.refusals[kind, re.sub(r"\b[di]\d+_", "", reason)] += 1


def score_deploys(cases, command, scratch):
    score = Measured()
    for case in cases:
        found = measurements(case, command)
        for model in sorted(case.models | {name for name, each in found.items() if each}):
            is_counted = model in case.models and case.before.places[model] != "incremental"
            measured = found.get(model) or {"reason": "no change is reported in it"}
            score.edits += is_counted
            score.with_figures += is_counted and not measured["reason"]
            if not measured["reason"]:
                _score_measurement(score, case, model, measured, command, scratch)
            elif is_counted:
                score.refuse("table", measured["reason"])
        told = [each for each in found.values() if each]
        if all(each["status"] == "measured" for each in told):
            named = {metric["name"] for each in told for metric in each["metrics"]}
            score.errors += _silences(case, named, any(each["inputs"] for each in told))
    return score


def _score_measurement(score, case, model, found, command, scratch):
    stored = case.stored if command == "changes" else case.snapshots[0].metrics
    is_apart = model in case.apart[command][0].tables and not found["together"]
    tables = case.apart[command] if is_apart else case.snapshots
    (old, new), where = tables, case.before.prefix + model
    score.add("table", where, truth.table_errors(found, old.tables[model], new.tables[model]))
    for metric in found["metrics"]:
        if metric["reason"]:
            score.refuse("metric", metric["reason"])
            continue
        named = {model, *(name.removeprefix(case.before.prefix) for name in metric["together"])}
        window = LATE_DAYS if case.before.increment == "window" else None
        held = stored[metric["name"]]
        sides = _sides(case, named, metric["name"], scratch)
        score.add(
            "metric",
            where,
            min((list(truth.metric_errors(metric, *each, held, window)) for each in sides), key=len),
        )
    for inputs in found["inputs"]:
        if inputs["reason"]:
            score.refuse("input", inputs["reason"])
        else:
            score.add("input", where, truth.input_errors(inputs, old, new))


def _sides(case, models, metric, scratch):
    """Yields the metric without the edits to these models, and with them.

    dbt has built both, unless the deploy has more edits on the way. Those may be on both sides or on neither.
    """
    old, new = (each.metrics[metric] for each in case.snapshots)
    if not set(case.after.below(case.models - models)).intersection(
        re.findall(r"<(\w+)>", METRICS[metric][1])
    ):
        yield old, new
        return
    yield scratch.metric(_mixed(case.after, case.before, models), metric), new
    yield old, scratch.metric(_mixed(case.before, case.after, models), metric)


def _mixed(shop, other, models):
    return replace(shop, texts=shop.texts | {name: other.expanded(name) for name in models})


def _silences(case, named, has_inputs):
    """Yields what the rebuild moved, and no measurement of the deploy mentions."""
    old, new = case.snapshots
    for name in METRICS.keys() - named:
        if size := truth.moved(old.metrics[name], new.metrics[name]):
            yield f"{case.before.prefix}: nothing is said of {name}, which moves by {size:.2%}"
    if not has_inputs and truth.inputs_differ(old, new):
        yield f"{case.before.prefix}: nothing is said of the model's inputs, which move"


def is_first(case, command):
    suspects = case.answers[command]["suspects"]
    return bool(suspects) and model_of(suspects[0], case.after) in case.culprits


def standings(case, of_culprits):
    """Returns the standing of each listed model that is a culprit, or of each that is not."""
    listed = {}
    for suspect in case.answers["why"]["suspects"]:
        listed.setdefault(model_of(suspect, case.after), suspect)
    return {name: each for name, each in listed.items() if (name in case.culprits) == of_culprits}


def wrongly_ruled_out(case):
    """Lists the culprits that are ruled out. An edit that spans models is so only if they all are."""
    found = {name: each["standing"] == "ruled_out" for name, each in standings(case, True).items()}
    guilty = ([name for name in edit.models if name in found] for edit in case.edits)
    return [name for names in guilty if all(found[name] for name in names) for name in names]
