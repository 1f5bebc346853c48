"""A read-only page for an entity at the paths of DataHub's UI, so that links on cards lead somewhere."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from starlette.responses import HTMLResponse, Response

from analysis.catalog import urns
from sandbox.datahub.calls import RouteRequest
from sandbox.datahub.catalog import MetadataService

UI_PATHS = (
    "chart",
    "dashboard",
    "dataProcessInstance",
    "dataset",
    "featureTables",
    "features",
    "mlModelGroup",
    "mlModels",
    "mlPrimaryKeys",
    "pipelines",
    "tasks",
)

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem }
h1 { margin: 0 } h2 { margin: 2rem 0 .5rem; font-size: 1.1rem } small { color: #5b6577 }
table { border-collapse: collapse; width: 100% } h1, small, td { overflow-wrap: anywhere }
th, td { text-align: left; vertical-align: top; padding: .4rem .6rem; border-bottom: 1px solid #dde1e8 }
p, td { white-space: pre-line } mark { background: #e4ecfb; border-radius: .6rem; padding: .1rem .5rem }
"""
_HEADERS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}

Aspects = dict[str, dict[str, Any]]


def entity_page(call: RouteRequest) -> Response:
    # A tab, such as /Incidents, may follow the URN.
    for urn in (call.path["rest"], call.path["rest"].rpartition("/")[0]):
        if aspects := _aspects(call.catalog, urn):
            return _page(_name(urn, aspects), _body(call.catalog, urn, aspects), 200)
    return _page("Not found", f"<p>This catalog holds nothing about {escape(call.path['rest'])}.</p>", 404)


def _page(title: str, body: str, status: int) -> Response:
    html = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style>"
        f"<small>Local DataHub</small><h1>{escape(title)}</h1>{body}</html>"
    )
    return HTMLResponse(html.encode(errors="replace"), status, _HEADERS)


def _aspects(catalog: MetadataService, urn: str) -> Aspects:
    return {name: rows[-1].value for name, rows in catalog.entity(urn).items()}


def _property(aspects: Aspects, *fields: str) -> str:
    """Return a field of whichever aspect describes this type of entity; what a person edited comes first."""
    for name in sorted(aspects, key=lambda name: not name.startswith("editable")):
        if name.endswith(("Properties", "Info")):
            for field in fields:
                if isinstance(text := aspects[name].get(field), str) and text:
                    return text
    return ""


def _name(urn: str, aspects: Aspects) -> str:
    return _property(aspects, "name", "title") or urns.qualified_name(urn)


def _body(catalog: MetadataService, urn: str, aspects: Aspects) -> str:
    parts = [f"<small>{escape(urn)}</small><p>{_tags([aspects.get('globalTags')])}</p>"]
    if aspects.get("status", {}).get("removed"):
        parts.append("<p><strong>Soft-deleted.</strong></p>")
    if aspects.get("deprecation", {}).get("deprecated"):
        parts.append(f"<p><strong>Deprecated.</strong> {escape(aspects['deprecation']['note'])}</p>")
    parts.append(f"<p>{escape(_property(aspects, 'description'))}</p>")
    # DataHub shows twins as one asset, and a warehouse table often has nothing but its twin's schema.
    twins = [aspects, *(_aspects(catalog, twin) for twin in aspects.get("siblings", {}).get("siblings", ()))]
    parts.append(_table("Incidents", ("State", "Title", "Description"), _incidents(catalog, twins)))
    parts.append(_table("Columns", ("Name", "Type", "Tags"), _columns(catalog, urn, twins)))
    parts.append(_table("Links", ("Link",), _links(twins)))
    return "".join(parts)


def _table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Render an HTML table from cells that are HTML already."""
    body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
    head = f"<tr><th>{'</th><th>'.join(headings)}</th></tr>"
    return f"<h2>{title}</h2><table>{head}{body}</table>" if body else ""


def _tags(holders: Iterable[dict[str, Any] | None]) -> str:
    names = [urns.qualified_name(tag["tag"]) for holder in holders if holder for tag in holder["tags"]]
    return " ".join(f"<mark>{escape(name)}</mark>" for name in dict.fromkeys(names))


def _listed(twins: Sequence[Aspects], aspect: str, field: str) -> list[Any]:
    return [item for aspects in twins for item in aspects.get(aspect, {}).get(field, ())]


def _incidents(catalog: MetadataService, twins: Sequence[Aspects]) -> Iterable[Sequence[str]]:
    entries = _listed(twins, "incidentsSummary", "activeIncidentDetails")
    entries += _listed(twins, "incidentsSummary", "resolvedIncidentDetails")
    for urn in dict.fromkeys(entry["urn"] for entry in entries):
        if incident := _aspects(catalog, urn).get("incidentInfo"):
            cells = (incident["status"]["state"].title(), incident.get("title"), incident.get("description"))
            yield [escape(cell or "") for cell in cells]


def _columns(catalog: MetadataService, urn: str, twins: Sequence[Aspects]) -> Iterable[Sequence[str]]:
    columns: dict[str, list[Any]] = {}
    fields = _listed(twins, "schemaMetadata", "fields")
    for field in fields + _listed(twins, "editableSchemaMetadata", "editableSchemaFieldInfo"):
        columns.setdefault(urns.column_name(field["fieldPath"]).lower(), []).append(field)
    for mentions in columns.values():
        path = mentions[0]["fieldPath"]
        holders = [*mentions, _aspects(catalog, urns.field_urn(urn, path))]
        tags = _tags(holder.get("globalTags") for holder in holders)
        yield escape(urns.column_name(path)), escape(mentions[0].get("nativeDataType", "")), tags


def _links(twins: Sequence[Aspects]) -> Iterable[Sequence[str]]:
    for link in _listed(twins, "institutionalMemory", "elements"):
        label = escape(link["description"] or link["url"])
        on_the_web = link["url"].lower().startswith(("http://", "https://"))
        yield [f'<a href="{escape(link["url"])}" rel="noreferrer">{label}</a>' if on_the_web else label]
