"""The settings file together with the environment."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from analysis.catalog.catalog import ServingRules
from analysis.errors import HeadwaterError
from analysis.evidence import EvidenceOptions
from analysis.evidence.money import is_money
from analysis.evidence.people import Person
from analysis.findings.router import Route, Router
from analysis.findings.scope import Filter, Scope
from analysis.policy.scope import Policy, Use
from analysis.recall import RecallOptions
from connectors.authorship import Authorship
from connectors.datahub.login import DataHubLogin, find_login
from connectors.git import GitOptions
from connectors.packs import load_pack, shipped
from headwater.settings import DEFAULT_FILE, Settings, read_settings
from headwater.settings.warehouse import WarehouseSettings
from queries.query import RecordAccess

if TYPE_CHECKING:
    from analysis.changes.severity import DeclaredMetric
    from analysis.leakage.declared import LeakageOptions
    from headwater.dbt_metrics import AllMetrics
    from ledger.context import ContextLoader
    from ledger.privacy import Viewer


class Environment(BaseSettings):
    model_config = SettingsConfigDict(frozen=True, env_ignore_empty=True, str_strip_whitespace=True)

    slack_bot_token: SecretStr = SecretStr("")
    slack_app_token: SecretStr = SecretStr("")
    slack_signing_secret: SecretStr = SecretStr("")
    slack_api_url: str = "https://slack.com/api/"
    datahub_gms_url: str = ""
    datahub_gms_token: SecretStr = SecretStr("")
    database_url: SecretStr = SecretStr("")
    openai_api_key: SecretStr = SecretStr("")
    openai_base_url: str = ""
    port: int | None = None
    headwater_interlock_token: SecretStr = SecretStr("")
    headwater_metrics_token: SecretStr = SecretStr("")


@dataclass(frozen=True)
class Configuration:
    settings: Settings
    environment: Environment
    folder: Path  # Where relative paths start.
    read_only: str = ""  # Why nothing may be written to DataHub, if nothing may.

    @property
    def serving(self) -> ServingRules:
        return ServingRules(self.settings.serving.tags, self.settings.serving.aliases)

    @property
    def evidence(self) -> EvidenceOptions:
        return EvidenceOptions(**self.settings.evidence.model_dump())

    @property
    def context_loader(self) -> "ContextLoader":
        from ledger.context import ContextLoader

        money = self.settings.money
        metrics = {m.name: (m.asset, m.unit) for m in self.settings.metrics if is_money(m.unit)}
        return ContextLoader(self.evidence, metrics, money.monthly, money.currency, self.declared_metrics)

    @property
    def declared_metrics(self) -> "list[DeclaredMetric]":
        """The business's metrics. DataHub's row counts and test results are not among them."""
        from analysis.changes.severity import DeclaredMetric

        declared = (metric for metric in self.settings.metrics if not metric.datahub)
        return [DeclaredMetric.of_query(m.name, m.asset, m.sql or "") for m in declared]

    @property
    def leakage(self) -> "LeakageOptions":
        from analysis.leakage.declared import LeakageOptions
        from analysis.leakage.table_facts import declared_facts

        leakage = self.settings.leakage
        keys = ((table, key) for table, keys in leakage.keys.items() for key in keys)
        facts = tuple(declared_facts(keys, leakage.not_null.items(), leakage.append_only))
        return LeakageOptions(leakage.post_outcome, leakage.decision_columns, leakage.labels, facts)

    @property
    def recall(self) -> RecallOptions:
        return RecallOptions(timezone=self.settings.timezone, **self.settings.recall.model_dump())

    @property
    def scope(self) -> Scope:
        scope = self.settings.scope
        return Scope(Filter(**scope.model_dump(exclude={"exclude"})), Filter(**scope.exclude.model_dump()))

    @property
    def router(self) -> Router:
        slack, routes = self.settings.slack, [Route(**route.model_dump()) for route in self.settings.routes]
        mention_from = None if slack.mention_from == "never" else slack.mention_from
        return Router(slack.channel, routes, slack.fallback, self.settings.owners, mention_from)

    @property
    def has_database(self) -> bool:
        return bool(self.environment.database_url) or (self.folder / "headwater.db").exists()

    def with_warehouse(self, url: str | None) -> "Configuration":
        """Takes the URL of `--warehouse`, if one is given, in place of the settings'."""
        if not url:
            return self
        from headwater.engines import parse_url

        absolute = parse_url(url, Path.cwd(), "--warehouse").render_as_string(hide_password=False)
        declared = (self.settings.warehouse or WarehouseSettings()).model_copy(
            update={"url": absolute, "url_env": None}
        )
        return replace(
            self, settings=self.settings.model_copy(update={"warehouse": declared})
        ).with_dbt_metrics()

    def with_dbt_metrics(self, dialect: str | None = None) -> "Configuration":
        """Adds the semantic manifest's metrics to `settings.metrics`, by default in [warehouse]'s dialect."""
        if not self.settings.dbt.semantic_manifest:
            return self
        from headwater.dbt_metrics import AllMetrics, warehouse_dialect

        dialect, known = dialect or warehouse_dialect(self.settings), self.dbt_metrics
        if known is None:
            metrics = AllMetrics(self.settings, self.folder, dialect)
        else:
            metrics = known if known.dialect == dialect else replace(known, dialect=dialect)
        return replace(self, settings=self.settings.model_copy(update={"metrics": metrics}))

    @property
    def dbt_metrics(self) -> "AllMetrics | None":
        """`settings.metrics` with what is known of the semantic manifest, if the settings name one."""
        if not self.settings.dbt.semantic_manifest:
            return None
        from headwater.dbt_metrics import AllMetrics

        return self.settings.metrics if isinstance(self.settings.metrics, AllMetrics) else None

    def policy(self, packs: Sequence[str] = ()) -> Policy:
        """Loads the policy. `packs`, if any, apply to every model in place of the configured ones."""
        chosen = self.settings.policy
        uses = [Use(load_pack(name, Path())) for name in packs] or [
            Use(load_pack(entry.pack, self.folder), entry.domains, entry.tags, entry.models)
            for entry in chosen.packs
        ]
        policy = Policy(tuple(uses), chosen.attributes)
        if policy.unknown_attributes(use.pack for use in uses):
            # An attribute that these packs leave alone is no mistake if another pack knows it.
            known = (*shipped(), *(entry.pack for entry in chosen.packs))
            others = [load_pack(name, self.folder) for name in known]
            if unknown := policy.unknown_attributes([*others, *(use.pack for use in uses)]):
                raise HeadwaterError(
                    f"policy.attributes names '{unknown[0]}', which no pack knows. "
                    "Correct it, or add it to a pack of your own."
                )
        return policy

    def records(self, viewer: "Viewer", authorship: "Authorship") -> RecordAccess:
        metrics, timezone = [metric.name for metric in self.settings.metrics], self.settings.timezone
        return RecordAccess(
            viewer.privacy.database, viewer, self.context_loader, authorship, metrics, timezone
        )

    def authorship(self, slack_members: Callable[[], list[Person]] = list) -> Authorship:
        dbt = self.settings.dbt
        clone = self.folder / Path(dbt.repository).expanduser() if dbt.repository else None
        git = GitOptions(clone, dbt.ref, dbt.project_dir, dbt.fetch) if clone else None
        return Authorship(git, self.settings.authors, slack_members)

    @cached_property
    def datahub_login(self) -> DataHubLogin:
        """DataHub's address and token, found at first use, so other commands never read ~/.datahubenv."""
        token = self.environment.datahub_gms_token.get_secret_value()
        return find_login(self.environment.datahub_gms_url, token, self.settings.datahub.url or "")

    @property
    def datahub_url(self) -> str:
        return self.datahub_login.url

    @property
    def datahub_ui_url(self) -> str:
        if self.settings.datahub.ui_url:
            return self.settings.datahub.ui_url
        return re.sub(r":8080$", ":9002", re.sub(r"(/api)?/gms$", "", self.datahub_url))


def load(path: Path | None, required: bool = False) -> Configuration:
    """Reads the settings and the environment. Only the default file may be missing, unless `required`."""
    named = path or (Path(text) if (text := os.environ.get("HEADWATER_CONFIG")) else None)
    path = named or DEFAULT_FILE
    settings = read_settings(path) if named or required or path.exists() else Settings()
    try:
        return Configuration(settings, Environment(), path.resolve().parent).with_dbt_metrics()
    except ValidationError as error:
        first = error.errors()[0]
        raise HeadwaterError(
            f"{str(first['loc'][0]).upper()} in the environment is wrong: {first['msg']}."
        ) from None
