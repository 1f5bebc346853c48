"""A region's public holidays, and the region that a time zone implies."""

import warnings
from collections import Counter
from datetime import date
from functools import cache, lru_cache
from importlib.resources import files

from dateutil.easter import easter

# Zones that lie in one state, in countries where most holidays are the states' own.
_STATES = {
    "Australia/Adelaide": "AU-SA",
    "Australia/Brisbane": "AU-QLD",
    "Australia/Darwin": "AU-NT",
    "Australia/Hobart": "AU-TAS",
    "Australia/Melbourne": "AU-VIC",
    "Australia/Perth": "AU-WA",
    "Australia/Sydney": "AU-NSW",
    "America/Edmonton": "CA-AB",
    "America/Halifax": "CA-NS",
    "America/Regina": "CA-SK",
    "America/Toronto": "CA-ON",
    "America/Vancouver": "CA-BC",
    "America/Winnipeg": "CA-MB",
    "Europe/London": "GB-ENG",
    "Europe/Zurich": "CH-ZH",
}
# Days that are no holidays in law, but on which most businesses close.
_CATEGORIES = ("public", "government", "de_facto")


def checked(region: str) -> str:
    """Returns a region as `holidays` spells it. Raises ValueError if it is not known."""
    if region.lower() in ("auto", "none"):
        return region.lower()
    from holidays import list_supported_countries

    country, _, state = region.replace("_", "-").partition("-")
    states = list_supported_countries().get(country.upper())
    if states is None:
        raise ValueError("must be auto, none, or a country's code such as US, GB or ES-MD")
    if state and not (state := next((code for code in states if code.lower() == state.lower()), "")):
        raise ValueError(f"names no region of {country.upper()}; it has {', '.join(states) or 'none'}")
    return "-".join(filter(None, (country.upper(), state)))


@cache
def region_of(zone: str) -> str:
    """Returns the region that a time zone lies in, or "none" for one such as UTC."""
    tables = files("tzdata.zoneinfo")
    rows = (line.split("\t") for line in tables.joinpath("zone.tab").read_text("utf-8").splitlines())
    countries = {row[2]: row[0] for row in rows if not row[0].startswith("#")}
    if zone not in countries and "/" in zone:  # An old name, such as US/Eastern. CET has no one country.
        lines = tables.joinpath("tzdata.zi").read_text("utf-8").splitlines()
        zone = next((line.split()[1] for line in lines if line[:2] == "L " and line.split()[2] == zone), zone)
    return _STATES.get(zone) or countries.get(zone, "none")


@lru_cache(maxsize=1024)
def holidays_in(region: str, year: int) -> dict[date, str]:
    """Names a year's holidays. A whole country also gets those that a third of its states keep."""
    if region == "none":
        return {}
    from holidays import country_holidays, list_supported_countries

    country, _, state = region.partition("-")
    if (states := list_supported_countries().get(country)) is None:
        return {}
    known = country_holidays(country)
    categories = [name for name in _CATEGORIES if name in known.supported_categories]
    language = "en_US" if "en_US" in known.supported_languages else known.default_language

    def kept(subdivision: str | None) -> dict[date, str]:
        with warnings.catch_warnings(action="ignore"):  # Some calendars cover only some decades.
            found = country_holidays(country, subdivision, year, language=language, categories=categories)
        # A day may have several names.
        return {day: min(found.get_list(day), key=len) for day in list(found)}

    regional = [] if state else list(map(kept, states))
    states_keeping = Counter(day for days in regional for day in days)
    common = {
        day: name for days in regional for day, name in days.items() if 3 * states_keeping[day] >= len(states)
    }
    days = common | kept(state or None)
    if date(year, 12, 25) in days:
        days.setdefault(easter(year), "Easter")  # Many laws leave it out, as it is always a Sunday.
    return days
