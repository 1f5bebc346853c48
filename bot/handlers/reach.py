"""Answers what a table or a column reaches, perhaps under a policy pack or as a file."""

from contextlib import suppress
from pathlib import Path

from analysis.errors import HeadwaterError
from analysis.findings.finding import Case
from analysis.graph.names import Lookup, Target
from analysis.policy import Pack
from analysis.policy.scope import Policy
from analysis.questions import Intent
from blocks.answers import reach as answers
from blocks.answers.path_picture import paths_png
from blocks.attachments import Attachment
from blocks.kit import Json
from bot.handlers import cards, connections
from bot.request import Request, look_up
from connectors.packs import load_pack, shipped
from queries.reach import PolicyQuery


def reach(configured: Policy, request: Request) -> Json | Attachment:
    ask, context, thread = request.ask, request.context, request.thread
    if ask.sides and ask.pack is None:
        return connections.each(request)
    if ask.names:
        typed, matched = look_up(context.names, ask.names, thread.finding.subject if thread else "")
        target = request.one_of(typed, context.names.with_namesakes(typed, matched))
    elif not (thread and (thread.finding.subject or thread.facts.columns_at_issue)):
        target = request.target("reach orders.amount")
    elif ask.intent is Intent.REACH_THIS_COLUMN and (removal := cards.removal(thread)):
        return answers.removal_answer(removal.screened(request.records.viewer), request.links)
    else:
        target = _in_thread(request, thread)
    if ask.pack is not None:
        return _under_policy(request, target, ask.pack, configured)
    catalog, found = context.catalog, connections.downstream(request, target)
    if export := request.question.export:
        name = target.label(catalog)
        draw = answers.reach_csv if export.format == "csv" else paths_png
        content = draw(catalog, found.assets, found.metrics)
        return Attachment.named(f"reach-{name}", export.format, f"What {name[:150]} reaches", content)
    links, again = request.links, request.about(target)
    return answers.answer(catalog, target, found.impact(), found.metrics, links, request.provenance, again)


def _in_thread(request: Request, thread: Case) -> Target:
    """Finds what "this" or "this column" means in a card's thread."""
    if not (
        targets := cards.targets(
            request.context.names, thread, request.ask.intent is Intent.REACH_THIS_COLUMN
        )
    ):
        return request.one_of(thread.facts.subject.name, Lookup())
    return request.one_of("this column", Lookup(targets))


def _under_policy(request: Request, target: Target, name: str, configured: Policy) -> Json:
    """Judges it by the named pack, or with no name by the configured ones."""
    in_use = {Path(use.pack.id).stem.casefold(): use.pack for use in configured.uses}
    pack = in_use.get(Path(name).stem.casefold()) or _shipped(name)
    if pack is None and (name or not in_use):
        return answers.which_pack(name, sorted({*in_use, *shipped()}))
    query = PolicyQuery(target, configured.only([pack] if pack else []))
    asset, found = request.context.catalog.ref(target.urn), query.answer(request.context)
    return answers.policy_answer(asset, target.column, query.packs, found, request.links, request.provenance)


def _shipped(name: str) -> Pack | None:
    """Loads a shipped pack. A question never names a file."""
    with suppress(HeadwaterError):
        return load_pack(name, Path()) if name.replace("-", "_").isidentifier() else None
    return None
