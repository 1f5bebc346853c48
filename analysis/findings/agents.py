"""How an agent is named in a field that otherwise holds a Slack member's id."""

import re

_PREFIX = "agent:"
_LONGEST_NAME = 40


def agent_id(client: str) -> str:
    """Makes an id of the name a client gives itself, without what could be markup or close a bracket."""
    name = " ".join(re.sub(r"[^A-Za-z0-9._-]", " ", client).split())[:_LONGEST_NAME].strip()
    return _PREFIX + (name or "unnamed")


def is_agent(who: str) -> bool:
    return who.startswith(_PREFIX)


def in_words(who: str) -> str:
    return f"an agent ({who.removeprefix(_PREFIX)})" if is_agent(who) else who
