"""The answer to where something comes from, and how it is computed."""

from analysis.catalog.assets import Ref
from analysis.catalog.catalog import Catalog
from analysis.graph.computations import Computation
from analysis.graph.impact import MAX_LISTED, path_names
from analysis.graph.metric_tables import DeclaredMetric
from analysis.graph.names import Target
from analysis.graph.sources import Sources
from analysis.graph.upstream import Source
from analysis.questions import Ask
from analysis.wording import listed
from blocks import impact, kit
from blocks.actions import Action, encode_ask
from blocks.kit import Json, Part
from blocks.links import Links

_MOST_LISTED, _MOST_EXPRESSIONS, _LONGEST_EXPRESSION = MAX_LISTED // 2, 3, 300


def answer(
    catalog: Catalog,
    subject: Target | DeclaredMetric,
    found: Sources,
    links: Links,
    provenance: str,
    again: Ask,
) -> Json:
    """Draws the sources. `again` asks the same, for the button that sends the picture."""
    opening, summary = headline(catalog, subject, found.verdict, links)
    is_unsure = any(source.route.is_unsure for source in (*found.roots, *found.direct))
    legend = "“Possibly”: a hop on the way has no column lineage. " * is_unsure
    legend += "A root source is where recorded lineage begins. " * bool(found.roots)
    picture = kit.button("Picture of the paths", Action.PICTURE, encode_ask(again))
    spots = [spot.summary for spot in found.blind_spots]

    def named(source: Source) -> list[Part]:
        columns: list[Part] = [" · ", kit.code(listed(source.columns))] if source.columns else []
        return [links.to(catalog.ref(source.urn)), *columns, " · possibly" * source.route.is_unsure]

    def with_path(source: Source) -> Json:
        path, platform = found.ancestry.path(source), catalog.ref(source.urn).platform
        steps = "\n" + " → ".join(impact.abridged(path_names(catalog, path)))
        below = kit.text(steps, italic=True) if path[1:] else ""
        link, *rest = named(source)
        return kit.line(link, platform and f" · {platform}", *rest, below)

    def draw(max_items: int) -> list[Json]:
        direct = [source for source in found.direct if not source.route.is_indirect]
        is_news = direct and {each.urn for each in direct} != {each.urn for each in found.roots}
        nearest = (kit.line(*named(source)) for source in direct[:max_items])
        computed = (
            _computation(found.ancestry.ref(each.urn), each, links) for each in found.computations[:max_items]
        )
        return [
            opening,
            *kit.titled_list("How it is computed", computed, found.computations_total),
            *kit.titled_list("Reads directly", nearest, len(direct) if is_news else 0),
            *(
                block
                for title, roots in found.root_groups
                for block in kit.titled_list(title, map(with_path, roots[:max_items]), len(roots))
            ),
            *impact.blind(spots, len(spots), max_items),
            kit.footnote(legend + provenance),
            *([kit.buttons(picture)] if found.roots or found.direct else []),
        ]

    return kit.message(summary, draw, _MOST_LISTED)


def headline(
    catalog: Catalog, subject: Target | DeclaredMetric, verdict: str, links: Links
) -> tuple[Json, str]:
    """Returns an answer's first line, as a block and as text."""
    if isinstance(subject, Target):
        name, parts = subject.label(catalog), links.to_column(catalog.ref(subject.urn), subject.column)
    else:
        parts = [name := f"The metric {subject.name}"]
    return kit.paragraph(*parts, kit.bold(f" {verdict}")), f"{name} {verdict}"


def _computation(table: Ref, step: Computation, links: Links) -> Json:
    def sql(text: str) -> Json:
        return kit.text(text, _LONGEST_EXPRESSION, code=True)

    expressions, terms, _ = step.formula
    parts = links.to_column(table, step.column)
    if not expressions:
        return kit.line(*parts, kit.text(f" · unknown: {step.unknown}", italic=True))
    parts += [" = ", *kit.joined(([sql(text)] for text in expressions[:_MOST_EXPRESSIONS]), " or ")]
    if more := kit.left_out(len(expressions) - _MOST_EXPRESSIONS, "more"):
        parts.append(f" or {more}")
    if terms:
        shown = [[sql(f"{name} = {text}")] for name, text in terms[:_MOST_EXPRESSIONS]]
        parts += [", where ", *impact.names(shown, len(terms))]
    return kit.line(*parts, step.unknown and f" · another statement may differ: {step.unknown}")
