"""Answers what a table or a column reaches, perhaps under a policy pack or as a file."""

from contextlib import suppress
from pathlib import Path

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, PathStep
from analysis.catalog.models import known_inputs
from analysis.changes.facts import ChangeFacts
from analysis.errors import HeadwaterError
from analysis.findings.finding import Case
from analysis.graph.names import Lookup, Names, Target
from analysis.policy import Pack
from analysis.policy.scope import Policy
from analysis.questions import Intent
from blocks.answers import reach as answers
from blocks.answers.path_picture import paths_png
from blocks.attachments import Attachment
from blocks.kit import Json
from bot.handlers.connections import named_in, several
from bot.parser.mentions import means_card_too
from bot.request import Request, look_up
from connectors.packs import load_pack, shipped
from queries.reach import PolicyQuery, ReachQuery


def reach(configured: Policy, request: Request) -> Json | Attachment:
    ask, context, thread = request.ask, request.context, request.thread
    viewer, metrics = request.records.viewer, request.records.context_loader.metrics
    is_typed = ask.pack is None and not (request.question.ask or request.question.export)
    meant = _of_several(request) if is_typed else None
    if isinstance(meant, Target):
        target = meant
    elif meant:
        return meant
    elif ask.names and not (thread and _names_only_a_metric(request)):
        typed, matched = look_up(context.names, ask.names, thread.finding.subject if thread else "")
        target = request.one_of(typed, context.names.with_namesakes(typed, matched))
    elif not (thread and (thread.finding.subject or thread.facts.columns_at_issue)):
        target = request.target("reach orders.amount")
    elif ask.intent is Intent.REACH_THIS_COLUMN and (removal := _removal(thread)):
        return answers.removal_answer(removal.screened(viewer), request.links)
    else:
        target = _in_thread(request, thread)
    if ask.pack is not None:
        return _under_policy(request, target, ask.pack, configured)
    catalog, found = context.catalog, ReachQuery(target, metrics, viewer.may_see_metric).answer(context)
    if export := request.question.export:
        name = target.label(catalog)
        draw = answers.reach_csv if export.format == "csv" else paths_png
        content = draw(catalog, found.assets, found.metrics)
        return Attachment.named(f"reach-{name}", export.format, f"What {name[:150]} reaches", content)
    links, again = request.links, request.about(target)
    return answers.answer(catalog, target, found.impact(), found.metrics, links, request.provenance, again)


def _names_only_a_metric(request: Request) -> bool:
    """As "does this affect revenue?" does, which the reach of the card's subject answers."""
    names = request.ask.names
    return bool(request.records.metric_among(names)) and not look_up(request.context.names, names)[1].matches


def _removal(thread: Case) -> ChangeFacts | None:
    facts = thread.facts
    return facts if isinstance(facts, ChangeFacts) and facts.changes[0].kind.breaks else None


def _in_thread(request: Request, thread: Case) -> Target:
    """Finds what "this" or "this column" means in a card's thread."""
    if not (targets := _of_card(request, thread, request.ask.intent is Intent.REACH_THIS_COLUMN)):
        return request.one_of(thread.facts.subject.name, Lookup())
    return request.one_of("this column", Lookup(targets))


def _of_card(request: Request, thread: Case, wants_columns: bool) -> tuple[Target, ...]:
    """Returns the columns at issue if they are wanted and still there, and otherwise the card's subject."""
    names, subject = request.context.names, thread.facts.subject.urn
    steps = (step for step in thread.facts.columns_at_issue if wants_columns and step.urn in names.graph)
    found = tuple(dict.fromkeys(target for step in steps for target in _located(names, step)))
    return found or ((Target(subject),) if subject in names.graph else ())


def _located(names: Names, step: PathStep) -> list[Target]:
    if not step.column or urns.entity_type(step.urn) != AssetType.MODEL:
        return [Target(step.urn, step.column or None)]
    inputs = known_inputs(names.graph.catalog, step.urn)
    return [Target(*one) for one in inputs if one.column.casefold() == step.column.casefold()]


def _of_several(request: Request) -> Json | Target | None:
    named, thread, text = named_in(request), request.thread, request.question.text.casefold()
    if not (thread and len(named) == 1 and means_card_too(text, named[0])):
        return several(request, named, ())
    if gone := _removal(thread):
        # What is gone has no paths now, so its finding says what it reached.
        return answers.removal_answer(gone.screened(request.records.viewer), request.links)
    # An edit may change rows too, so "this" is its whole table. A model's card is also about its columns.
    is_table = urns.entity_type(thread.facts.subject.urn) == AssetType.DATASET
    wanted = (
        [True] if "this column" in text else [False] if is_table or "this model" in text else [False, True]
    )
    return several(request, named, [one for each in wanted for one in _of_card(request, thread, each)])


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
