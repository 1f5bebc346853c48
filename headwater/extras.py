"""Whether the optional libraries are installed, told without loading them."""

from importlib.util import find_spec

from analysis.errors import HeadwaterError


def has_audit() -> bool:
    return all(find_spec(name) for name in ("sklearn", "pyarrow"))


def require_audit() -> None:
    if not has_audit():
        raise HeadwaterError(
            "This needs the `audit` extra. Run `pip install '.[audit]'` in Headwater's source folder, "
            "or `pipx inject headwater scikit-learn pyarrow`."
        )
