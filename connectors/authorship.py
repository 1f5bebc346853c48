"""Joins a commit in the dbt repository to its author in DataHub and in Slack."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.errors import HeadwaterError
from analysis.evidence.origins import Origin, SqlChange
from analysis.evidence.people import Person, match
from connectors.git import GitOptions, Repository

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Authorship:
    git: GitOptions | None
    aliases: Mapping[str, Sequence[str]]
    slack_members: Callable[[], list[Person]] = list

    def finder(self, catalog: Catalog, fetch: bool = False) -> Callable[[SqlChange], Origin]:
        """Return a function that finds a change's commit and author, reading each source at most once."""
        repository, members = cache(lambda git: _opened(git, fetch)), cache(self.slack_members)
        users = cache(lambda: datahub_users(catalog))

        def find(clue: SqlChange) -> Origin:
            origin = repository(self.git).origin(clue) if self.git else Origin(clue.file)
            if origin.commit is None:
                return origin
            author = (origin.commit.author, origin.commit.email)
            in_datahub, in_slack = (match(*author, people(), self.aliases) for people in (users, members))
            return replace(origin, datahub_user=in_datahub, slack_member=in_slack)

        return find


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
