"""The tools that say how things stand now. Their signatures and docstrings are what an agent reads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

from mcp.types import CallToolResult
from pydantic import Field

from analysis.status.listing import Topic
from headwater.cli.commands.status import ask_list, ask_status, list_json, status_json
from headwater.mcp.tools import Asset, Limit, Name, Tools

_LIMIT = 25


@dataclass(frozen=True)
class StandingTools:
    tools: Tools

    @property
    def questions(self) -> list[Callable[..., CallToolResult]]:
        return [self.status, self.list_assets]

    def status(
        self,
        subject: Annotated[
            Name, Field(description="A dashboard, table, column or model, or a metric's name.")
        ],
        limit: Limit = _LIMIT,
    ) -> CallToolResult:
        """Say whether an asset can be trusted right now: `trust` is yes, no or unknown, with `reasons`.

        A yes covers only what is in `checked`, and not what is in `unchecked`. For a metric, `series` has
        each latest value and its band. Segments are not named.
        """
        source = self.tools.source
        return self.tools.answer(
            lambda view: status_json(ask_status(source, view, subject, names_segments=False)), limit
        )

    def list_assets(
        self,
        topic: Literal["leaking", "restricted", "recalled", "late"],
        asset: Asset | None = None,
        limit: Limit = _LIMIT,
    ) -> CallToolResult:
        """List the models that leak, use a restricted attribute or are recalled, or the tables that are late.

        `asset` narrows it to a model, the models that a table feeds, or the tables upstream of a model or a
        dashboard. An empty `found` is an all-clear only if `outcome` is none.
        """
        source = self.tools.source
        return self.tools.answer(lambda view: list_json(ask_list(source, view, Topic(topic), asset)), limit)
