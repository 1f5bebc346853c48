"""Settles which asset a question is about, or asks."""

from collections.abc import Callable, Sequence

from analysis.catalog import urns
from analysis.graph.names import Lookup, Names, Target
from blocks import answers
from blocks.answers import MAX_CHOICES, Choice
from blocks.kit import Json


def look_up(names: Names, spellings: Sequence[str], nearby: str = "") -> tuple[str, Lookup]:
    """In a finding's thread, a name that fits its asset, `nearby`, means that asset."""
    nearest = spellings[-1], Lookup()
    for name in spellings:
        found = names.find(name)
        if found.matches:
            return name, Lookup(
                tuple(target for target in found.matches if target.urn == nearby) or found.matches
            )
        if found.suggestions:
            nearest = name, found
    return nearest


def unsettled(
    names: Names, ask: Callable[[str], str], typed: str, found: Lookup, more: Sequence[Choice] = ()
) -> Json:
    """`ask` words the same question about a URN."""
    choices = []
    for target in (found.matches or found.suggestions)[:MAX_CHOICES]:
        urn, ref = target.urn, names.graph.catalog.ref(target.urn)
        where = " · ".join(filter(None, [ref.platform, urns.qualified_name(urn), urns.environment(urn)]))
        choices.append(Choice(f"{'.'.join([ref.name, *target.columns])}\n{where}", ask(urn_of(target))))
    if found.matches:
        return answers.choose(typed, choices, len(found.matches))
    return answers.not_found(typed, [*more, *choices])


def guessed(names: Names, spellings: Sequence[str]) -> Json | None:
    """What can be asked about the asset that a missed question names, if it names one."""
    found = look_up(names, spellings)[1].matches if spellings else ()
    return answers.which_question(names.spell(found[0]), urn_of(found[0])) if len(found) == 1 else None


def urn_of(target: Target) -> str:
    return urns.field_urn(target.urn, target.column) if target.column else target.urn
