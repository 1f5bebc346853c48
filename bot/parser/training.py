"""Trains the parser's two classifiers on `phrasings/`. Run it with `python -m bot.parser.training`."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bot.parser import features
from bot.parser.directory import Kind
from bot.parser.filler import without_manners
from bot.parser.linear import BIAS, LinearModel
from bot.parser.words import Word, word_list, words

PHRASINGS = Path(__file__).with_name("phrasings")
_COMMON = 6
_FILLINGS = 2  # How many times each phrasing is given names.
# Tables and columns are called so, and questions are also made of these words.
_EVERYDAY_NAMES = word_list(
    """status policy history source owner type name date value change changes report reports users
    customers orders sales revenue amount total risk events incidents alerts models features label
    target age gender race score number time day week team order load job jobs runs logs audit review
    reviews queue finance marketing product production summary overview daily weekly forecast count
    rate cost email"""
)
_FORMS = {
    Kind.COLUMN: (
        "@",
        "@",
        "@",
        "@ in @",
        "@ from @",
        "@ on @",
        "@ of @",
        "the @ column in @",
        "the @ field",
    ),
    Kind.TABLE: ("@", "@", "@", "@", "the @ table", "@ @"),
    Kind.MODEL: ("@", "@", "@", "the @ model", "@ @"),
    Kind.DASHBOARD: ("@", "@ @", "the @ dashboard", "the @ @ dashboard"),
    Kind.METRIC: ("@", "@", "@ @"),
}


@dataclass(frozen=True, slots=True)
class Phrasing:
    topic: str
    text: str

    @property
    def tokens(self) -> list[str]:
        return [word.text if features.is_slot(word.text) else word.key for word in words(self.text)]


def read(path: Path) -> Iterator[Phrasing]:
    """Reads one phrasing a line, under headings such as `## reach`."""
    topic = ""
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("## "):
            topic = line.removeprefix("## ")
        elif topic and line.strip():
            yield Phrasing(topic, without_manners(line).text or line)


def every_phrasing() -> list[Phrasing]:
    return [phrasing for path in sorted(PHRASINGS.glob("*.txt")) for phrasing in read(path)]


def train_topics(phrasings: Sequence[Phrasing]) -> LinearModel:
    """Learns each phrasing twice, once with names of no known kind, as misspelt ones are."""
    rows = []
    for one in phrasings:
        unknown = [features.slot(Kind.UNKNOWN) if features.is_slot(token) else token for token in one.tokens]
        rows += [(features.of_question(one.tokens), one.topic), (features.of_question(unknown), one.topic)]
    return _fit(rows, strength=0.5, smallest=0.05)


def train_places(phrasings: Sequence[Phrasing]) -> LinearModel:
    """Learns where names stand. A word that few phrasings have is rare, as most names are."""
    counts = Counter(token for one in phrasings for token in {*one.tokens} if not features.is_slot(token))
    common = {key for key, count in counts.items() if key and count >= _COMMON}
    chance, rows = random.Random(0), list[tuple[set[str], str]]()
    for one in [*phrasings] * _FILLINGS:
        said, labels = zip(*_with_names(one.text, chance), strict=True)
        rows += zip(features.of_places(said, common.__contains__), labels, strict=True)
    learnt = _fit(rows, strength=1.0, smallest=0.1).weights
    return LinearModel({**{features.word_feature(key): {} for key in common}, **learnt})


def _with_names(text: str, chance: random.Random) -> Iterator[tuple[Word, str]]:
    for word in words(text):
        if not (slot := re.fullmatch(r"\{(\w+)\}", word.text)):
            yield word, "grammar"
            continue
        parts = chance.choice(_FORMS[Kind(slot[1])]).split()
        for at, part in enumerate(parts, 1):
            name = Word(chance.choice(_EVERYDAY_NAMES)) if chance.random() < 0.3 else Word(part, True)
            filled = replace(
                name if part == "@" else Word(part), ends_clause=word.ends_clause and at == len(parts)
            )
            yield filled, "name" if part == "@" else "grammar"


def _fit(rows: Sequence[tuple[set[str], str]], strength: float, smallest: float) -> LinearModel:
    """Fits a logistic regression, and leaves out the weights below `smallest`, which are most of them."""
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import LogisticRegression

    counts, vectorizer = Counter(feature for found, _ in rows for feature in found), DictVectorizer()
    # Each phrasing is learnt twice, and a feature of only one tells little.
    matrix = vectorizer.fit_transform(
        {name: 1 for name in sorted(found) if counts[name] > 2} for found, _ in rows
    )
    fitted = LogisticRegression(C=strength, max_iter=500).fit(matrix, [label for _, label in rows])
    labels = fitted.classes_[-len(fitted.coef_) :].tolist()  # Of two labels, only the second has a score.
    weights = {BIAS: dict(zip(labels, fitted.intercept_.round(2).tolist(), strict=True))}
    for feature, column in zip(vectorizer.feature_names_, fitted.coef_.T.round(2).tolist(), strict=True):
        if kept := {
            label: weight for label, weight in zip(labels, column, strict=True) if abs(weight) >= smallest
        }:
            weights[feature] = kept
    return LinearModel(weights)


if __name__ == "__main__":
    train_topics(every_phrasing()).save("topics")
    train_places(every_phrasing()).save("places")
