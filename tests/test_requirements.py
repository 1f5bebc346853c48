"""What a Procfile host's Python buildpack reads: requirements.txt and .python-version."""

import re
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
*PINS, LAST_LINE = (ROOT / "requirements.txt").read_text().splitlines()


def applies(requirement, extras=()):
    marker = requirement.marker
    return not marker or any(marker.evaluate({"extra": extra}) for extra in ("", *extras))


def test_the_pins_are_the_tested_versions_and_then_the_project_itself():
    assert set(PINS) <= set((ROOT / "requirements-dev.txt").read_text().splitlines()), "Run `make pins`."
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+( ; [^@/]+)?", pin) for pin in PINS)
    assert LAST_LINE == ".[audit]"


def test_all_that_the_project_needs_to_run_is_pinned_and_nothing_else():
    pins = {pin.name: next(iter(pin.specifier)).version for pin in map(Requirement, PINS) if applies(pin)}
    wanted = list(map(Requirement, [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["audit"]]))
    seen = set()
    while wanted:
        requirement = wanted.pop()
        name, extras = canonicalize_name(requirement.name), frozenset(requirement.extras)
        assert name in pins and pins[name] in requirement.specifier, f"Run `make pins` for {requirement}."
        if (name, extras) not in seen:
            seen.add((name, extras))
            wanted += [
                more for more in map(Requirement, metadata.requires(name) or ()) if applies(more, extras)
            ]
    assert {name for name, _ in seen} == set(pins)


def test_the_image_is_not_restarted_for_another_systems_outage():
    assert re.findall(r"'GET', '(.*?)'", (ROOT / "Dockerfile").read_text()) == ["/healthz"]


def test_the_host_gets_the_python_of_the_image():
    version = (ROOT / ".python-version").read_text().strip()
    assert f"FROM python:{version}-" in (ROOT / "Dockerfile").read_text()
    assert PROJECT["requires-python"] == f">={version}"
