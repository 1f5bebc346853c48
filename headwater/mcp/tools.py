"""The tools. Their signatures and docstrings are what an agent reads."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Literal

from mcp.server.mcpserver import Context
from mcp.types import CallToolResult, TextContent
from pydantic import Field
from sqlalchemy.exc import DBAPIError

from analysis.errors import HeadwaterError
from analysis.findings import UNDECIDED, agent_id, agent_in_words
from analysis.policy.scope import Policy
from analysis.recall import Window
from analysis.recall.kernel import find_recall_scope
from analysis.recall.periods import parse_period
from analysis.wording import listed, shortened, span
from connectors.packs import shipped
from headwater.cli.commands import audit, owners, path, reach, recall, records, upstream, why
from headwater.cli.commands.catalogs import CatalogSource
from headwater.mcp.bounds import as_text, bounded, sendable
from headwater.scenarios import rebuild_in_subprocess
from queries.proposals import Proposal, ProposeRecall, ReportIncident
from queries.query import QueryContext
from queries.records import ConcernsQuery, HistoryQuery, RiskQuery

_LIMIT = 25
_LONGEST_NAME, _LONGEST_ERROR = 1000, 4000

Name = Annotated[str, Field(min_length=1, max_length=_LONGEST_NAME)]
Asset = Annotated[Name, Field(description="A URN, or a name such as orders or orders.amount.")]
AssetOrMetric = Annotated[Name, Field(description="A URN, a name such as orders.amount, or a metric's name.")]
Column = Annotated[Name | None, Field(description="One column of the asset.")]
Limit = Annotated[int, Field(ge=1, le=200, description="The most records in each list.")]
When = Annotated[str, Field(max_length=60)]
Question = Callable[[QueryContext], dict[str, object]]


@dataclass(frozen=True)
class Tools:
    source: CatalogSource
    stopping: threading.Event = field(default_factory=threading.Event)

    @property
    def questions(self) -> list[Callable[..., CallToolResult]]:
        """The tools that only read."""
        return [
            *(self.reach, self.upstream, self.owners, self.path, self.why),
            *(self.risk, self.history, self.audit, self.recall_preview),
        ]

    def reach(
        self,
        asset: Asset,
        column: Column = None,
        policy: Annotated[
            Name | None, Field(description=f"A policy pack to judge by: {', '.join(shipped())}.")
        ] = None,
        limit: Limit = _LIMIT,
    ) -> CallToolResult:
        """List what a table or column reaches downstream, serving models first, and which `metrics`.

        `via` is column (recorded), table (possible: a hop has no column lineage) or indirect (through a
        join, filter or grouping). A metric that is not `certain` is possibly reached, and `doubt` says why.
        What lies behind `blind_spots` is unknown, not unaffected.
        """

        def question(view: QueryContext) -> dict[str, object]:
            metrics = self.source.configuration.declared_metrics
            return reach.to_json(view, reach.trace(view, asset, column, self._policy(policy), metrics))

        return self.answer(question, limit)

    def upstream(self, asset: AssetOrMetric, column: Column = None, limit: Limit = _LIMIT) -> CallToolResult:
        """Say where an asset, a column or a metric comes from, and how each column on the way is computed.

        `roots` are where recorded lineage begins, and `direct` the nearest tables. One that is not `certain`
        is a possible source. No roots means that none is recorded, not that there is none.
        """
        settings = self.source.configuration
        return self.answer(
            lambda view: upstream.to_json(view, *upstream.trace(view, settings, asset, column)), limit
        )

    def owners(self, asset: AssetOrMetric, column: Column = None, limit: Limit = _LIMIT) -> CallToolResult:
        """Say who owns an asset, and whom to warn of a change: the owners of what it reaches.

        `unowned` is reached and has no owner. Others may own what lies behind `blind_spots`.
        It notifies nobody.
        """
        settings = self.source.configuration
        return self.answer(
            lambda view: owners.to_json(view, *owners.find(view, settings, asset, column)), limit
        )

    def path(self, source: Asset, end: AssetOrMetric, limit: Limit = _LIMIT) -> CallToolResult:
        """Say whether `source` reaches `end`. The `verdict` is yes, possibly, no or unknown.

        no means that no path is recorded and no gap is known. unknown is not no: see `blind_spots`.
        """
        settings = self.source.configuration
        return self.answer(lambda view: path.to_json(view, *path.find(view, settings, source, end)), limit)

    def why(
        self,
        subject: Annotated[Name, Field(description="A model, a metric's name, or a table or column.")],
        limit: Limit = _LIMIT,
    ) -> CallToolResult:
        """Walk upstream from what moved, and rank the changes that may be the cause.

        A suspect is proved or ruled out only where its `standing` says so, after a revert in the warehouse.
        `restores` is the share of the metric's move that the revert takes back.
        """
        return self.answer(
            lambda view: why.to_json(why.inquire(self.source, view, subject, names_segments=False)), limit
        )

    def risk(self, limit: Limit = _LIMIT) -> CallToolResult:
        """Rank the serving models by their chance of an incident in the next 30 days, with the evidence.

        A `chance` of null is unknown, not zero. It counts changes only: leaks and recalls are in `concerns`.
        """
        return self.answer(
            lambda view: records.risk_json(view, RiskQuery().answer(view)), limit, needs_database=True
        )

    def history(self, asset: Asset, limit: Limit = _LIMIT) -> CallToolResult:
        """List an asset's changes, findings and incidents in time order. The limit keeps the latest."""

        def question(view: QueryContext) -> dict[str, object]:
            urn = view.names.one(asset).urn
            return records.history_json(urn, HistoryQuery(urn).answer(view), ConcernsQuery(urn).answer(view))

        return self.answer(question, limit, needs_database=True)

    def audit(
        self,
        model: Annotated[Name, Field(description="A model version, or a group for its newest.")],
        limit: Limit = _LIMIT,
    ) -> CallToolResult:
        """Trace a model's features back and look for target leakage. Posts no card.

        Only the verdict clear_for_release clears it.
        """
        rebuild = partial(rebuild_in_subprocess, self.source.configuration, self.stopping)
        return self.answer(
            lambda view: audit.to_json(audit.examine(self.source, view, model, rebuild)), limit
        )

    def recall_preview(
        self,
        asset: Annotated[Name, Field(description="The source that was bad: a URN or a name.")],
        start: Annotated[When, Field(description="The first bad day or time, in ISO 8601.")],
        end: Annotated[
            When | None, Field(description="The last one. Leave it out if it is still bad.")
        ] = None,
        limit: Limit = _LIMIT,
    ) -> CallToolResult:
        """Say which deployments learned from a source while it was bad. Stops nothing and posts no card.

        Those under `unknown` are not spared.
        """

        def question(view: QueryContext) -> dict[str, object]:
            options = self.source.configuration.recall
            period = parse_period(start, end, options.timezone)
            found = find_recall_scope(view.catalog, view.names.one(asset).urn, period, options)
            return recall.to_json(view, found)

        return self.answer(question, limit)

    def propose(
        self,
        context: Context,
        kind: Literal["incident", "recall"],
        asset: Asset,
        note: Annotated[
            str, Field(max_length=150, description="What is wrong, in a sentence. An incident needs one.")
        ] = "",
        start: Annotated[
            When | None,
            Field(description="The day an incident began, or a recall's first bad day or time. ISO 8601."),
        ] = None,
        end: Annotated[When | None, Field(description="A recall's last bad day or time, if any.")] = None,
    ) -> CallToolResult:
        """Put a candidate incident or a recall before the team, as a Slack card that names you as an agent.

        It records no incident, stops nothing and writes nothing to DataHub: only a person's approval does.
        Repeating a proposal posts nothing, and returns its state. Only a few are taken each hour.
        """
        client = context.session.client_params
        agent, said = agent_id(client.client_info.name if client else ""), " ".join(note.split())

        def question(view: QueryContext) -> dict[str, object]:
            if kind == "incident":
                if end:
                    raise HeadwaterError(
                        "An incident takes no `end`. Give only the day it began, as `start`."
                    )
                if not said:
                    raise HeadwaterError("An incident needs a note that says what is wrong.")
                return _proposal(ReportIncident(view.names.one(asset), start or "", said, agent).answer(view))
            if not start:
                raise HeadwaterError("A recall needs `start`, the first bad day or time.")
            # The window's evidence is on the card and in the document that an approval publishes.
            options, by = self.source.configuration.recall, f"set by {agent_in_words(agent)}"
            window = Window(
                parse_period(start, end, options.timezone), f"{by}, which says: {said}" if said else by, by
            )
            return _proposal(ProposeRecall(view.names.one(asset).urn, window, agent, options).answer(view))

        return self.answer(question, _LIMIT, needs_database=True)

    def _policy(self, pack: str | None) -> Policy | None:
        """Loads a shipped pack. The command also takes a pack's file, which an agent may not name."""
        if pack and pack not in (known := shipped()):
            raise HeadwaterError(f"`policy` must be a shipped pack's id: {listed(known, len(known))}.")
        return self.source.configuration.policy([pack]) if pack else None

    def answer(self, question: Question, limit: int, needs_database: bool = False) -> CallToolResult:
        try:
            try:
                view = self.source.mirrored() if needs_database else self.source.view()
                mirror = None if self.source.files else _age(view)
                answer = bounded({**question(view), "mirror": mirror}, limit)
            except DBAPIError:
                # Leaving the source words the failure without the password, and drops the connections.
                with self.source:
                    raise
        except HeadwaterError as error:
            message = sendable(shortened(str(error), _LONGEST_ERROR))
            return CallToolResult(content=[TextContent(type="text", text=message)], is_error=True)
        return CallToolResult(
            content=[TextContent(type="text", text=as_text(answer))], structured_content=answer
        )


def _age(view: QueryContext) -> dict[str, object]:
    age = datetime.now(UTC) - view.swept_at if view.swept_at else None
    return {
        "swept_at": view.swept_at,
        "age": None if age is None else span(age),
        "sweep_error": view.sweep_error,
    }


def _proposal(proposed: Proposal) -> dict[str, object]:
    case = proposed.case
    if proposed.is_new:
        remark = "The running bot posts it as a card. Nothing is recorded or written until a person approves."
    elif case.state in UNDECIDED:
        remark = "It was proposed before, and waits for a person."
    else:
        remark = "It was proposed before, and has been settled. Only a person can raise it again."
    return {
        "id": case.id,
        "new": proposed.is_new,
        "title": case.finding.title,
        "state": case.state,
        "url": case.url,
        "remark": remark,
    }
