"""The format of a pack: from its YAML to a `Pack`."""

from collections.abc import Mapping
from pathlib import Path

from analysis.policy import Citation, Duty, Level, Pack, Restriction
from connectors.packs.document import Value, read_document
from connectors.packs.spelling import closest, fold, hint

Vocabulary = Mapping[str, tuple[str, ...]]

# Close enough for a slip of the keyboard, but not for a different word.
_TYPO = 0.85


def read_synonyms(path: Path) -> dict[str, tuple[str, ...]]:
    """Each key of the file with all its names, itself first."""
    return {
        entry.name: (entry.name, *(item.text() for item in entry.items()))
        for entry in read_document(path).entries().values()
    }


def read_pack(path: Path, pack_id: str, vocabulary: Vocabulary) -> Pack:
    fields = read_document(path).fields(("name", "duties", "attributes"), ("applies_to", "watched"))
    duties = {entry.name: _duty(entry) for entry in _some(fields["duties"])}
    labels = _Labels(vocabulary)
    watched = fields["watched"].entries().values() if "watched" in fields else ()
    return Pack(
        id=pack_id,
        name=fields["name"].text(),
        restrictions=tuple(_restriction(entry, duties, labels) for entry in _some(fields["attributes"])),
        watched=tuple(_restriction(entry, duties, labels) for entry in watched),
        applies_to=fields["applies_to"].text() if "applies_to" in fields else "",
    )


class _Labels:
    """Gives each label of one pack to one attribute."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._known = {fold(label): labels for labels in vocabulary.values() for label in labels}
        self._owners: dict[str, Value] = {}

    def claim(self, entry: Value, added: list[Value]) -> tuple[str, ...]:
        """The entry's labels, its attribute first."""
        known = self._known.get(fold(entry.name))
        # A misspelt attribute would load, match no tag and pass every model.
        if not known and not added and (close := closest(entry.name, self._known, _TYPO)):
            raise entry.error(
                f"'{entry.name}' is not a known attribute. Did you mean {self._known[fold(close)][0]}? "
                "If it is a new one, give it `labels:`."
            )
        given = [(label, entry) for label in known or (entry.name.replace("_", " "),)]
        labels: dict[str, str] = {}
        for label, place in [*given, *((item.text(), item) for item in added)]:
            if not fold(label):
                raise place.error(f"the label '{label}' has no letters or digits. Name a tag or term.")
            owner = self._owners.setdefault(fold(label), entry)
            if owner is not entry:
                raise place.error(
                    f"'{label}' marks both '{entry.name}' and '{owner.name}' on line {owner.line}. "
                    "Keep it for one of them."
                )
            labels.setdefault(fold(label), label)
        return tuple(labels.values())


def _restriction(entry: Value, duties: Mapping[str, Duty], claimed: _Labels) -> Restriction:
    fields = entry.fields(("tier", "citation"), ("checked", "duties", "labels", "note"))
    labels = claimed.claim(entry, fields["labels"].items() if "labels" in fields else [])
    return Restriction(
        attribute=labels[0],
        level=_level(fields["tier"]),
        citation=_citation(fields),
        duties=_chosen(fields["duties"], duties) if "duties" in fields else tuple(duties.values()),
        labels=labels,
        note=fields["note"].text() if "note" in fields else "",
    )


def _level(tier: Value) -> Level:
    try:
        return Level(tier.text().lower())
    except ValueError:
        raise tier.error(f"'{tier.text()}' is not a tier. {hint(tier.text(), Level)}") from None


def _chosen(names: Value, duties: Mapping[str, Duty]) -> tuple[Duty, ...]:
    known = {fold(name): duty for name, duty in duties.items()}
    chosen = []
    for item in names.items():
        if fold(name := item.text()) not in known:
            raise item.error(f"'{name}' is not among the pack's duties. {hint(name, duties)}")
        chosen.append(known[fold(name)])
    if not chosen:
        raise names.error("'duties' is empty. Name at least one, or remove the line to take them all.")
    return tuple(dict.fromkeys(chosen))


def _duty(entry: Value) -> Duty:
    fields = entry.fields(("text", "citation"), ("checked",))
    return Duty(fields["text"].text(), _citation(fields))


def _citation(fields: Mapping[str, Value]) -> Citation:
    return Citation(fields["citation"].text(), "checked" in fields and fields["checked"].flag())


def _some(section: Value) -> list[Value]:
    entries = list(section.entries().values())
    if not entries:
        raise section.error(f"'{section.name}' is empty. Add at least one.")
    return entries
