"""Whether some columns fix a decision's time, so that rows which agree on them are of one moment."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set
from dataclasses import replace

from analysis.leakage.proof.nulls import null_source, shown_filled
from analysis.leakage.proof.relations import MAX_FACTS, STAR, Dependency, RowSet
from analysis.leakage.proof.terms import (
    NULL,
    Op,
    Read,
    Term,
    branches,
    column,
    is_coalesce,
    links,
    rewriter,
    serials,
    unpadded,
    within,
)

# A column of one of these names is declared to identify a decision, as `prediction_time` is to date it.
DECISION_KEYS = ("decision_id", "prediction_id")
NUMBERS_DECISIONS = "numbers decisions"  # Marks a row number over all rows, ordered by their decision times.
_BY_NAME = -1  # The origin of what such a name declares, which holds wherever it is given.
_KEEPS_ARGUMENTS = re.compile(
    "concat|concatws|dpipe|md5|md5digest|sha|sha2|sha1digest|sha2digest|farmfingerprint|hex|lowerhex|hash|"
    "xxhash64|md5_number|md5numberlower64|cityhash64|fnv_hash|encode|jsonformat|to_json|tobase64|"
    "epoch_us|epoch_ns|unixmicros"
)
_WHOLE_TEXT = re.compile(r"lower|upper|(TEXT|N?VARCHAR)(\((MAX|[3-9]\d|\d{3,})\))?")

Classes = dict[Term, set[Term]]  # For each term, all that are equal to it.


def conditions_of(facts: Iterable[Term]) -> list[Term]:
    """Returns the conditions by which rows were joined, as they stand where the outer joins matched."""
    return [*map(matched, links(facts))]


def conditions_between(facts: Sequence[Term], present: Set[Term]) -> list[Term]:
    """As `conditions_of`, but an outer join counts only if its flag is `present`, or follows from those.

    In `d JOIN f ON ... LEFT JOIN c ON c.t = d.t AND c.t = f.t`, the rows stay where `d.t` and `f.t` differ.
    """
    while True:
        found = [*links(facts, present)]
        implied = {term for term in shown_filled(found) if term.op is Op.FLAG}
        if implied <= present:
            return [*map(matched, found)]
        present = implied.union(present)


def join_flags(terms: Iterable[Term], matters: Callable[[Term], bool]) -> set[Term]:
    """Returns the flags of the outer joins that give any column that matters, and those of unions."""
    found = set()
    for term in terms:
        is_wanted = matters(unpadded(term))
        for each in within(term) if is_wanted else [unpadded(term)]:
            found |= {each.args[0]} if each.op is Op.IF and each.args[0].op is Op.FLAG else set()
    return found


def matched(term: Term) -> Term:
    return rewriter(lambda each: None if unpadded(each) is each else matched(unpadded(each)))(term)


def equal_terms(conditions: Iterable[Term]) -> Classes:
    equal: Classes = {}

    def merge(terms: Iterable[Term]) -> None:
        merged = set().union(*(equal.get(term, {term}) for term in terms if term.reads))
        equal.update(dict.fromkeys(merged, merged))

    for condition in conditions:
        merge(term for side in _equated(condition) for term in alternatives(side))
    # A COALESCE of equal terms, as after a full join on them, is equal to each.
    for term in sorted(filter(is_coalesce, equal), key=lambda each: each.size):
        parts = [each for each in branches(term) if each.reads]
        if parts and equal.get(parts[0], {parts[0]}).issuperset(parts) and len(parts) > 1:
            merge([term, *parts])
    return equal


def alternatives(term: Term) -> Iterator[Term]:
    """As `branches`, but leaves whole a COALESCE of unlike values, such as `coalesce(parent_id, id)`."""
    if (term.op is Op.IF and term.args[0].op is Op.FLAG) or (is_coalesce(term) and _merges_like_values(term)):
        yield from (each for branch in term.args[1:] for each in alternatives(branch))
    elif term is not NULL:
        yield term


def _merges_like_values(term: Term) -> bool:
    """Says whether a COALESCE fills one column with a constant, or merges a full join's sides."""
    _, fallback, first = term.args
    if not fallback.reads:
        return len(_names(unpadded(first))) <= 1 or first.op is Op.IF
    is_joined = all(any(each.op is Op.FLAG for each in within(side)) for side in (first, fallback))
    return is_joined and len({_names(each) for each in branches(term) if each.reads}) == 1


def _names(term: Term) -> frozenset[str]:
    """Names the columns of a term. All decision times go by one name."""
    columns = (each for each in within(term) if each.op is Op.COLUMN and each.data[1])
    return frozenset("" if each.decides else each.data[1] for each in columns)


def _equated(condition: Term) -> tuple[Term, ...]:
    """Returns the sides of `=`, or of `IS NOT DISTINCT FROM`."""
    if condition.op is Op.OR and len(condition.args) == 2 and condition.args[0].op is Op.IS_TRUE:
        test, both_null = condition.args[0].args[0], condition.args[1].conjuncts
        nulls = {each.args[0] if each.op is Op.IS_NULL else each for each in both_null}
        return test.args if test.op is Op.EQ and nulls == set(test.args) else ()
    return condition.args if condition.op is Op.EQ else ()


def recoverable(terms: Iterable[Term]) -> set[Term]:
    """Returns the terms and the parts that they keep whole, as `md5(id || time)` keeps `id` and `time`."""
    found, stack = set(), list(terms)
    while stack:
        term = stack.pop()
        if term in found:
            continue
        found.add(term)
        if is_coalesce(term):
            # One null part makes a whole concatenation null, and the fallback then keeps none of the others.
            stack += term.args[2:] if len(_names(unpadded(term.args[2]))) <= 1 else ()
        elif unpadded(term) is not term or _keeps_arguments(term):
            stack += term.args
    return found


def _keeps_arguments(term: Term) -> bool:
    if term.op is Op.UNKNOWN and isinstance(term.data, tuple) and len(term.data) == 3:
        label, words, shape = term.data
        if label == "tochar":
            return bool(shape == ("this",))
        name = dict(words).get("this", "") if label == "anonymous" else label
        return bool(_KEEPS_ARGUMENTS.fullmatch(str(name).lower()))
    if term.op is Op.STRICT:
        return isinstance(term.data, str) and bool(_WHOLE_TEXT.fullmatch(term.data))
    return term.op in (Op.EPOCH, Op.LIST, Op.STRUCT) or (term.op is Op.SHIFT and not term.data.months)


def never_null_keys(rows: RowSet, terms: Iterable[Term]) -> list[Term]:
    """Leaves out each row key that one null part makes null, since a window pools all such rows."""
    filled = shown_filled([*rows.facts, *conditions_of(rows.facts)])

    def may_be_null(term: Term) -> bool:
        term = unpadded(term)
        if term in filled or not _keeps_arguments(term):
            return null_source(term, filled) is not None
        return not _skips_nulls(term) and any(map(may_be_null, term.args))

    return [term for term in terms if not (_keeps_arguments(unpadded(term)) and may_be_null(term))]


def _skips_nulls(term: Term) -> bool:
    if term.op is not Op.UNKNOWN:
        return term.op in (Op.LIST, Op.STRUCT)
    label, words, _ = term.data
    name = str(dict(words).get("this", "") if label == "anonymous" else label).lower()
    return dict(words).get("coalesce") == "True" or name in ("hash", "xxhash64")


def is_decision_key(term: Term) -> bool:
    """Says whether a column has a decision key's name, unless its table's key shows it to be a part only."""
    if term.op is not Op.COLUMN or term.data[0].late or term.data[1] not in DECISION_KEYS:
        return False
    read, name = term.data
    return (name,) in read.keys or not any(name in key for key in read.keys)


def is_keyed(read: Read, known: Collection[Term]) -> bool:
    """Says whether terms include a declared key of a table."""
    return any(all(column(read, name) in known for name in key) for key in read.keys)


def fixes(terms: Iterable[Term], time: Term, dependencies: Collection[Dependency] = ()) -> bool:
    """Says whether rows that agree on the terms agree on the time."""
    known = recoverable(
        each.args[0] if each.op is Op.BELOW and not each.reads_late else each for each in terms
    )
    # A key of each branch of a union is no key of the whole, but a time or a decision's key still is one.
    somewhere = recoverable(branch for term in known for branch in _telling_branches(term, time))
    if time in somewhere or any(each.time is time and each.key <= known for each in dependencies):
        return True
    if any(each.data == NUMBERS_DECISIONS and time.reads <= each.reads for each in known if time.reads):
        return True
    named = {term.data[0] for term in somewhere if is_decision_key(term)}
    return all(read in named or is_keyed(read, known) for read in time.reads)


def _telling_branches(term: Term, time: Term) -> list[Term]:
    """Returns a column's branches, unless one takes from the decisions something other than a time or key."""
    found = [*alternatives(term)]
    own = (recoverable([each]) for each in found if each.reads & time.reads and not each.reads_late)
    tells = (any(part is time or part.decides or is_decision_key(part) for part in parts) for parts in own)
    return found if len(found) == 1 or all(tells) else []


def fixed_in(rows: RowSet, terms: Sequence[Term], time: Term) -> bool:
    """As `fixes`, with the help of the equalities that hold in every one of some rows."""
    if fixes(terms, time, rows.dependencies):
        return True
    equal = equal_terms(each for each in map(matched, rows.facts) if each.op is Op.EQ)
    # A column from the optional side of an outer join is null for many decisions, and so fixes nothing.
    wider = {other for term in terms if unpadded(term) is term for other in equal.get(term, ())}
    if fixes([*terms, *wider], time, rows.dependencies):
        return True
    twins = equal_terms(conditions_of(rows.facts)).get(time, set()) - {time}
    return any(fixes([*terms, *wider], twin, rows.dependencies) for twin in twins if twin.decides)


def with_dependencies(rows: RowSet, keys: Iterable[frozenset[Term]]) -> RowSet:
    """Notes that these keys of a CTE or a model fix its columns, any of which may become a decision time."""
    shown = recoverable(rows.terms)
    stars = {term.data[0] for term in shown if term.op is Op.COLUMN and term.data[1] == STAR}
    found = {
        Dependency(origin, frozenset(map(unpadded, key)), time)
        for key, origin in zip(keys, serials, strict=False)
        for time in _possible_times(rows)
    }

    def is_shown(term: Term) -> bool:
        return term in shown or (term.op is Op.COLUMN and term.data[0] in stars)

    kept = (each for each in rows.dependencies | found if all(map(is_shown, each.key)))
    return replace(rows, dependencies=frozenset(each for each in kept if each.time.size < MAX_FACTS))


def with_named_keys(rows: RowSet, times: Iterable[Term] = ()) -> RowSet:
    """Notes the columns that are given a decision key's name, as in `id AS decision_id`."""
    named = (unpadded(each.term) for each in rows.columns if each.name.lower() in DECISION_KEYS)
    keys = [
        key
        for key in named
        if not key.reads_late and not (key.op is Op.COLUMN and key.data[1] in DECISION_KEYS)
    ]
    times = {*times, *_possible_times(rows)} if keys else ()
    found = (
        Dependency(_BY_NAME, frozenset([key]), time)
        for key in keys
        for time in times
        if time.reads <= key.reads
    )
    return replace(rows, dependencies=rows.dependencies.union(found)) if keys else rows


def _possible_times(rows: RowSet) -> Iterator[Term]:
    for time in (branch for term in rows.terms for branch in branches(term)):
        if time.op is Op.COLUMN and time.data[1] == STAR:
            yield from (column(time.data[0], name) for name in time.data[0].decision_columns)
        elif (
            time.decides
            or time in rows.decisions
            or (time.reads and not time.reads_late and not rows.anchors)
        ):
            yield time
