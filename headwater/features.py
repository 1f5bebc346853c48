"""The one list of Headwater's kinds of finding, its watches, and the handlers of its questions.

Nothing imports this module before it is needed, and it imports the watches and handlers only for the bot.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Generic

from analysis.changes.facts import BaselineFacts, ChangeFacts
from analysis.findings.finding import SomeFacts
from analysis.health.facts import FreshnessFacts, TestsFacts, VolumeFacts
from analysis.incidents.facts import BacklogFacts, ReportFacts
from analysis.leakage.facts import LeakageFacts
from analysis.metrics.facts import EpisodeFacts
from analysis.policy.facts import ClosingFacts, ExposureFacts
from analysis.proxies.facts import ProxyFacts
from analysis.questions import Intent
from analysis.recall.facts import RecallFacts, RedeploymentFacts, ReleaseFacts, RewriteFacts
from analysis.restatements.facts import RestatementFacts
from blocks.card import Card
from blocks.cards.changes import BaselineCard, ChangeCard
from blocks.cards.health import FreshnessCard, TestsCard, VolumeCard
from blocks.cards.incidents import BacklogCard, ReportCard
from blocks.cards.leakage import LeakageCard
from blocks.cards.metrics import EpisodeCard
from blocks.cards.policy import ClosingCard, ExposureCard
from blocks.cards.proxies import ProxyCard
from blocks.cards.recall import RecallCard, RedeploymentCard, ReleaseCard, RewriteCard
from blocks.cards.restatements import RestatementCard
from blocks.frame import Cards
from blocks.links import Links
from ledger.features.changes import ChangeEffects
from ledger.features.episodes import EpisodeEffects
from ledger.features.incidents import BacklogEffects, CandidateEffects
from ledger.features.recall import HoldEffects
from ledger.features.restatements import RestatementEffects
from ledger.kinds import Effects, StoredKind

if TYPE_CHECKING:
    from bot.request import Handler
    from headwater.wiring import Headwater
    from jobs.watch import Watch


@dataclass(frozen=True)
class FindingKind(Generic[SomeFacts]):
    """The type checker refuses facts or a card that leave out part of their interface, or do not match."""

    facts: type[SomeFacts]
    card: type[Card[SomeFacts]]
    effects: Effects[Any] = field(default_factory=Effects)


KINDS: list[FindingKind[Any]] = [
    FindingKind(ChangeFacts, ChangeCard, ChangeEffects()),
    FindingKind(BaselineFacts, BaselineCard),
    FindingKind(EpisodeFacts, EpisodeCard, EpisodeEffects()),
    FindingKind(RestatementFacts, RestatementCard, RestatementEffects()),
    FindingKind(FreshnessFacts, FreshnessCard, CandidateEffects()),
    FindingKind(VolumeFacts, VolumeCard, CandidateEffects()),
    FindingKind(TestsFacts, TestsCard, CandidateEffects()),
    FindingKind(ReportFacts, ReportCard, CandidateEffects()),
    FindingKind(BacklogFacts, BacklogCard, BacklogEffects()),
    FindingKind(ExposureFacts, ExposureCard),
    FindingKind(ClosingFacts, ClosingCard),
    FindingKind(ProxyFacts, ProxyCard),
    FindingKind(LeakageFacts, LeakageCard),
    FindingKind(RecallFacts, RecallCard, HoldEffects()),
    FindingKind(RewriteFacts, RewriteCard, HoldEffects()),
    FindingKind(RedeploymentFacts, RedeploymentCard, HoldEffects()),
    FindingKind(ReleaseFacts, ReleaseCard, HoldEffects()),
]


def watches(bot: "Headwater") -> list["Watch"]:
    """Lists the watches, in the order in which they run."""
    from headwater.scenarios import rebuild_in_subprocess
    from jobs.watches.changes import ChangeWatch
    from jobs.watches.clone import CloneWatch
    from jobs.watches.incidents import IncidentWatch
    from jobs.watches.leakage import LeakageWatch
    from jobs.watches.policy import PolicyWatch
    from jobs.watches.recall import RecallWatch

    configuration = bot.configuration
    return [
        ChangeWatch(),
        CloneWatch(bot.authorship),
        IncidentWatch(lambda: bot.datahub),
        PolicyWatch(bot.policy),
        LeakageWatch(configuration.leakage, partial(rebuild_in_subprocess, configuration, bot.stopping)),
        RecallWatch(lambda: bot.datahub, configuration.recall),
        bot.proxies,
        bot.health,
        bot.metrics,
    ]


def handlers(bot: "Headwater") -> dict[Intent, "Handler"]:
    from bot.handlers import connections, lineage, questions
    from bot.handlers.overview import Overviews
    from bot.handlers.reach import reach
    from bot.handlers.recall import Recalls
    from bot.handlers.status import LISTS, Statuses
    from headwater.standing import watch_settings

    overviews = Overviews(bot.approvals, bot.card_check.check_now)
    recalls = Recalls(lambda: bot.datahub, bot.configuration.recall)
    statuses = Statuses(lambda: watch_settings(bot.configuration, bot.policy))
    reaching = (Intent.REACH, Intent.REACH_THIS_COLUMN, Intent.REACH_THIS_ASSET)
    return {
        **dict.fromkeys(reaching, partial(reach, bot.policy)),
        Intent.CONNECT: connections.connect,
        Intent.OVERVIEW: statuses.profile,
        Intent.UNKNOWN: statuses.missed,
        Intent.UPSTREAM: lineage.upstream,
        Intent.OWNERS: lineage.owners,
        Intent.STATUS: statuses.status,
        **dict.fromkeys(LISTS, statuses.listing),
        Intent.WHY: questions.why,
        Intent.RISK: questions.risk,
        Intent.HISTORY: questions.history,
        Intent.AUDIT: partial(questions.audit, bot.configuration.leakage),
        Intent.INCIDENT: questions.report,
        Intent.RECALL: recalls.recall,
        Intent.RELEASE: recalls.release,
        Intent.SNOOZE: bot.snoozing.snooze,
        Intent.SNOOZES: bot.snoozing.listing,
        Intent.UNSNOOZE: bot.snoozing.end,
        Intent.UNPOSTED: overviews.unposted,
        Intent.OPEN: overviews.waiting,
        Intent.HOME: overviews.home,
        **dict.fromkeys((Intent.HELP, Intent.GREETING, Intent.THANKS), questions.guidance),
    }


def stored_kinds() -> dict[str, StoredKind]:
    return {kind.facts.kind: StoredKind(kind.facts, kind.effects) for kind in KINDS}


def cards(links: Links, command: str) -> Cards:
    return Cards({kind.facts.kind: kind.card(links, command) for kind in KINDS})
