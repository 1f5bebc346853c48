"""The kernel against a brute force that lists every path and counts time in whole hours."""

from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.catalog.assets import Asset, Edge
from analysis.catalog.catalog import Catalog
from analysis.recall import RecallOptions
from analysis.recall.kernel import find_recall_scope
from analysis.recall.periods import parse_period
from tests.catalogs import m, t

AFFECTED, UNKNOWN, SPARED = range(3)
HORIZON = range(-48, 240)
HOURS = st.sampled_from([24 * day + hour for day in range(5) for hour in (0, 1, 23)])


def instant(hour, zone):
    return datetime(2026, 2, 2, tzinfo=ZoneInfo(zone)).astimezone(UTC) + timedelta(hours=hour)


@st.composite
def stamps(draw, zone, forms=("day", "local", "offset", "seconds", "millis")):
    """A text, and the hours that it stands for."""
    hour, form = draw(HOURS), draw(st.sampled_from(forms))
    when = instant(hour, zone)
    local = when.astimezone(ZoneInfo(zone))
    if form == "day":
        return str(local.date()), range(hour - hour % 24, hour - hour % 24 + 24)
    texts = {
        "local": local.replace(tzinfo=None).isoformat(),
        "offset": when.astimezone(timezone(timedelta(hours=-9.5))).isoformat(),
        "seconds": str(int(when.timestamp())),
        "millis": str(int(when.timestamp()) * 1000),
    }
    return texts[form], range(hour, hour + 1)


@st.composite
def worlds(draw):
    zone = draw(st.sampled_from(["UTC", "Asia/Kolkata", "America/Los_Angeles"]))
    ends = draw(st.lists(stamps(zone, ("day", "local", "offset")), min_size=1, max_size=2))
    ends.sort(key=lambda stamp: stamp[1][0])
    stamp = stamps(zone) | stamps(zone) | st.sampled_from([("", None), ("soon", None)])
    tables, models = ["source", "other", "a", "b", "c", "d"], ["m1", "m2", "m3"]
    dates = {name: draw(st.none() | st.tuples(stamp, stamp)) for name in tables}
    reads = {name: draw(st.sets(st.sampled_from(tables), max_size=2)) - {name} for name in tables}
    reads["a"] |= {"source"}
    for name in models:
        reads[name] = draw(st.sets(st.sampled_from(tables + models), min_size=1, max_size=3)) - {name}
    times = {name: draw(st.none() | st.tuples(HOURS, HOURS)) for name in models}
    units = {f"u{n}": draw(st.sets(st.sampled_from(models), min_size=1, max_size=2)) for n in range(3)}
    return zone, ends, dates, reads, times, units


def batch_fate(start, end, bad):
    """By trying every interval that its dates allow."""
    if start and end:
        held = set(range(start[0], end[-1] + 1))
        return UNKNOWN if not held else AFFECTED if held & bad else SPARED
    if not (known := start or end):
        return UNKNOWN
    widest = range(start[0], HORIZON.stop) if start else range(HORIZON.start, end[-1] + 1)
    return AFFECTED if bad & set(known) else UNKNOWN if bad & set(widest) else SPARED


def brute_force(ends, dates, reads, times, units):
    bad = set(range(ends[0][1][0], ends[1][1][-1] + 1 if ends[1:] else HORIZON.stop))

    def dated(path):
        return [dates[name] for name in path[1:] if any(text for text, _ in dates.get(name) or ())]

    def paths(path, seen):
        """Data that loops back through a dated table passes the same tables again, now with dates."""
        yield path
        for name, inputs in reads.items():
            step = (name, bool(dated([*path, name])))
            if path[-1] in inputs and name != "source" and step not in seen:
                yield from paths([*path, name], seen | {step})

    def fate(path):
        spoken = dated(path)
        data = batch_fate(spoken[0][0][1], spoken[0][1][1], bad) if spoken else UNKNOWN
        texts = dates["source"] or (("", None), ("", None))
        start, end = texts[0][1], texts[1][1]
        overlaps = batch_fate(start, end, bad) == AFFECTED
        if overlaps and start and end and set(range(start[0], end[-1] + 1)) <= bad:
            return AFFECTED
        time = times[next(name for name in path if name in times)]
        if data == UNKNOWN and time and time[0] <= time[1] < min(bad):
            return SPARED
        return AFFECTED if overlaps and not spoken else data

    every = list(paths(["source"], set()))
    found = {unit: [fate(p) for p in every if p[-1] in runs] for unit, runs in units.items()}
    return {unit: ("affected", "unknown", "spared")[min(fates)] for unit, fates in found.items() if fates}


def assets(zone, dates, reads, times, units):
    for name, pair in dates.items():
        properties = (("from", pair[0][0]), ("until", pair[1][0])) if pair else ()
        yield Asset(t(name), edges=tuple(Edge(t(up), t(name)) for up in reads[name]), properties=properties)
    for name, time in times.items():
        run = f"urn:li:dataProcessInstance:{name}"
        began, created = (int(instant(hour, zone).timestamp() * 1000) for hour in time) if time else (0, 0)
        inputs = (m(up) if up in times else t(up) for up in reads[name])
        yield Asset(run, edges=tuple(Edge(up, run) for up in inputs), created=began)
        listed = (
            Edge(m(name), f"urn:li:mlModelDeployment:(urn:li:dataPlatform:k8s,{unit},PROD)")
            for unit, runs in units.items()
            if name in runs
        )
        yield Asset(m(name), edges=(Edge(run, m(name)), *listed), created=created)


@settings(max_examples=200)
@given(worlds())
def test_the_kernel_agrees_with_brute_force(world):
    zone, ends, *catalog = world
    period = parse_period(ends[0][0], ends[1][0] if ends[1:] else None, zone)
    options = RecallOptions("from", "until", timezone=zone)
    found = find_recall_scope(Catalog(assets(zone, *catalog)), t("source"), period, options)
    assert sorted((unit.asset.name, unit.fate) for unit in found.units) == sorted(
        brute_force(ends, *catalog).items()
    )
