"""Times input that could stall a parser, as a ratio to ordinary input: `python -m bench.worst_cases`."""

import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from analysis.errors import HeadwaterError
from bench.questions import directory_of
from bot.parser import as_typed, parse
from bot.parser.follow_ups import Conversation
from connectors.packs import load_pack
from connectors.packs.document import MAX_BYTES

MAX_RATIO = 10

_OPENINGS = ("", "reach ", "why ", "snooze ", "unmute ", "incident ", "recall ", "audit ")
_PIECES = ("a", "a ", "`", '"', "*", "-", "?", "hi ", " pls", "if ", "from ", "<@U1|", "policy ", ":a")
_PROSE = "the daily revenue of the shop fell by a third after the deploy "
_PACKS = {
    "too large": "#" * (MAX_BYTES + 1),
    "too deep": "name: " + "[" * 90_000,
    "aliases of aliases": "a0: &a0 x\n"
    + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)),
}


def cpu_seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=3))


def question_ratios() -> dict[str, float]:
    """Compares the slowest repetitive question of each opening with one of as much prose."""
    directory = directory_of(["table shop: a id", "metric Daily revenue"])

    def seconds(text: str) -> float:
        return cpu_seconds(lambda: parse(as_typed(text), lambda: directory, Conversation()))

    ordinary = seconds("why " + _PROSE * 200)
    return {
        f"Question that opens with {opening!r}": max(seconds(opening + p * 4000) for p in _PIECES) / ordinary
        for opening in _OPENINGS
    }


def pack_ratios(folder: Path) -> dict[str, float]:
    """Compares refusing a pack that is over a limit with reading a sound one near the size limit."""

    def refuse() -> None:
        with suppress(HeadwaterError):
            load_pack("pack.yaml", folder)

    sound = "name: Ours\nduties: {review: {text: Ask., citation: P}}\nattributes:\n"
    sound += "".join(f"  a{n}: {{tier: examine, citation: P, labels: b{n}}}\n" for n in range(1800))
    (folder / "pack.yaml").write_text(sound)
    ordinary, ratios = cpu_seconds(partial(load_pack, "pack.yaml", folder)), {}
    for name, text in _PACKS.items():
        (folder / "pack.yaml").write_text(text)
        ratios[f"Pack, {name}"] = cpu_seconds(refuse) / ordinary
    return ratios


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        ratios = question_ratios() | pack_ratios(Path(folder))
    print(f"| Input | CPU time ÷ ordinary input (at most {MAX_RATIO}) |\n|---|---|")
    for name, ratio in ratios.items():
        print(f"| {name} | {ratio:.2f} |")
    return max(ratios.values()) > MAX_RATIO


if __name__ == "__main__":
    sys.exit(main())
