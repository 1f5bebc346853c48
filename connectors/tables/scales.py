"""What the letters after a number multiply it by: 1.2 K, $3M, and units that change with size, as ms to s."""

from collections.abc import Collection, Iterable

# The words of Grafana, Excel, Power BI, Looker and the financial press.
_SCALES = {
    word: factor
    for factor, words in (
        (1e3, "k K Tsd tsd thousand Thousand"),
        (1e4, "万"),
        (1e5, "lakh Lakh"),
        (1e6, "M m MM mn Mn Mil mil Mio mio mln Mln million Million"),
        (1e7, "crore Crore"),
        (1e8, "億 亿"),
        (1e9, "B b G bn Bn BN Bil bil Mrd mrd Md Mds mld Mld billion Billion"),
        (1e12, "T tn Tn Tri trillion Trillion"),
    )
    for word in words.split()
}
# These also stand for metres, minutes, bytes, gigabytes, tonnes, or a thousand in Spanish and German.
_DOUBTFUL = frozenset({"m", "mil", "b", "B", "G", "T"})

_SECONDS = {
    word: seconds
    for seconds, words in (
        (1e-9, "ns"),
        (1e-6, "μs us"),
        (1e-3, "ms"),
        (1, "s sec secs second seconds"),
        (60, "min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86_400, "d day days"),
        (604_800, "week weeks"),
        (31_536_000, "year years"),
    )
    for word in words.split()
}
_PREFIXES: dict[str, float] = {
    "": 1,
    "k": 1000,
    **{letter: 1000**power for power, letter in enumerate("KMGTP", 1)},
    **{f"{letter}i": 1024**power for power, letter in enumerate("KMGTP", 1)},
}
# Each family's units convert into one another.
_FAMILIES: tuple[dict[str, float], ...] = (
    _SECONDS,
    *({prefix + unit: size for prefix, size in _PREFIXES.items()} for unit in ("B", "B/s", "b/s", "bps")),
)


def _either(words: Iterable[str]) -> str:
    return "|".join(sorted(words, key=len, reverse=True))


SCALE = _either(_SCALES)
# A lone B is matched as a scale, until its column shows that it means bytes.
SCALED_UNIT = _either({unit for family in _FAMILIES for unit in family} - {"B"}) + r"|(?:req|ops)/s"


def unit_of_letter(scale: str, units: Collection[str]) -> str | None:
    """Returns the unit that a letter stands for among a column's other units: B beside KiB, m beside s."""
    unit = {"B": "B", "m": "min"}.get(scale, "")
    return unit if any(conversion(other, unit) for other in units) else None


def scale_factor(scale: str, scales: Collection[str], *, is_money: bool, is_spaced: bool) -> float | None:
    """Returns what a scale multiplies by, or None if no currency and none of the other `scales` settle it."""
    if scale not in _DOUBTFUL or is_money:
        return _SCALES[scale]
    if scale == "m" and is_spaced:  # Beside "1.2 k", this is the SI's thousandth.
        return None
    return _SCALES[scale] if set(scales) - _DOUBTFUL or (scale == "B" and not is_spaced) else None


def conversion(unit: str, target: str) -> float | None:
    """Returns how many of `target` make one `unit`, or None if they do not measure the same thing."""
    return next(
        (sizes[unit] / sizes[target] for sizes in _FAMILIES if unit in sizes and target in sizes), None
    )
