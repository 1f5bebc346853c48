"""Joins a commit in the dbt repository to its author in DataHub and in Slack."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.clone.nodes import NOT_FOLLOWED, catalog_nodes, unseen_edits
from analysis.errors import HeadwaterError
from analysis.evidence.origins import NoCommitReason, Origin, SqlChange
from analysis.evidence.people import Person, match
from analysis.findings.scope import Scope
from connectors.clone.models import ModelHistory
from connectors.git import GitOptions, Repository

log = logging.getLogger(__name__)

_NOT_IN_THE_SQL = (NoCommitReason.UNCHANGED, NoCommitReason.NO_SQL, NoCommitReason.ELSEWHERE)


@dataclass(frozen=True)
class Authorship:
    git: GitOptions | None
    aliases: Mapping[str, Sequence[str]]
    slack_members: Callable[[], list[Person]] = list

    def finder(self, catalog: Catalog, fetch: bool = False) -> Callable[[SqlChange], Origin]:
        """Return a function that finds a change's commit and author, reading each source at most once."""
        tracer, with_author = cache(lambda git: _tracer(_opened(git, fetch))), self.matcher(catalog)
        return lambda clue: with_author(tracer(self.git)(clue)) if self.git else Origin(clue.file)

    def unseen_edits(self, catalog: Catalog, scope: Scope) -> tuple[str, ...]:
        """Say whose edits neither DataHub nor the clone shows, and what mends that."""
        from connectors.clone.projects import ProjectReader

        watched = [node.urn for node in catalog_nodes(catalog) if scope.holds(catalog, node.urn)]
        if self.git is None:
            return unseen_edits(catalog, watched)
        held: list[str] = []
        with suppress(HeadwaterError):
            repository = Repository(self.git)
            held = [
                layout.name for layout in ProjectReader(repository).layouts(repository.tip()) if layout.name
            ]
        return unseen_edits(catalog, watched, held, NOT_FOLLOWED)

    def matcher(self, catalog: Catalog) -> Callable[[Origin], Origin]:
        """Return a function that finds a commit's author in DataHub and in Slack."""
        users, members = cache(lambda: datahub_users(catalog)), cache(self.slack_members)

        def with_author(origin: Origin) -> Origin:
            if origin.commit is None:
                return origin
            author = (origin.commit.author, origin.commit.email)
            in_datahub, in_slack = (match(*author, people(), self.aliases) for people in (users, members))
            return replace(origin, datahub_user=in_datahub, slack_member=in_slack)

        return with_author


def _tracer(repository: Repository) -> Callable[[SqlChange], Origin]:
    """Return a function that looks in the asset's SQL file, and then in what else can have changed it."""
    from connectors.clone.history import ProjectHistory
    from connectors.clone.projects import ProjectReader

    models, project = ModelHistory(repository), ProjectHistory(ProjectReader(repository))

    def trace(clue: SqlChange) -> Origin:
        origin = models.origin(clue)
        if clue.node is None or origin.why not in _NOT_IN_THE_SQL:
            return origin
        try:
            other = project.of_change(clue, clue.node)
        except HeadwaterError:
            return origin
        return origin if other.why == NoCommitReason.ELSEWHERE and clue.after_sql.strip() else other

    return trace


def _opened(git: GitOptions, fetch: bool) -> Repository:
    repository = Repository(git)
    try:
        if fetch:
            repository.refresh()
    except HeadwaterError as error:
        log.warning("The dbt clone is read as it is. %s", error)
    return repository


def datahub_users(catalog: Catalog, with_deleted: bool = False) -> list[Person]:
    return [
        Person(urn, catalog.name(urn), asset.email, (urns.qualified_name(urn).partition("@")[0],))
        for urn, asset in catalog.assets.items()
        if urns.entity_type(urn) == AssetType.USER and (with_deleted or not asset.removed)
    ]
