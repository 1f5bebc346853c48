"""The side panel: the story's steps, and what the local DataHub held at the start and holds now."""

import threading
import time
from itertools import count
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from analysis.catalog import urns
from sandbox.datahub import LocalDataHub
from sandbox.story.stage import Story, StoryStep

# Two steps inside one sweep would be seen as one change.
_SWEEP_SECONDS = 4.0
_SHOWN_TYPES = ("dataset", "dataJob", "chart", "dashboard", "mlModel")


def build_panel(story: Story) -> Starlette:
    hub, at_start = story.hub, holdings(story.hub)
    playing = threading.Lock()

    def playable() -> list[StoryStep]:
        latest = max([story.started_at, *(step.played_at or 0 for step in story.steps)])
        if time.monotonic() - latest < _SWEEP_SECONDS:
            return []
        return [step for chapter in story.chapters if (step := chapter.next_step)]

    def state(_: Request) -> Response:
        ready, now, numbers = playable(), holdings(hub), count()
        chapters = [
            {
                "title": chapter.title,
                "steps": [
                    {"title": s.title, "text": s.text, "button": s.button, "done": s.done}
                    | {"ready": s in ready, "number": next(numbers)}
                    for s in chapter.steps
                ],
            }
            for chapter in story.chapters
        ]
        held = [
            {"name": name, "before": len(before), "now": len(now[name]), "new": sorted(now[name] - before)}
            for name, before in at_start.items()
        ]
        writes = sum(write.actor == hub.actor for write in hub.writes)
        return JSONResponse(
            {"title": story.title, "intro": story.intro, "chapters": chapters, "held": held, "writes": writes}
        )

    def play(request: Request) -> Response:
        with playing:
            step = dict(enumerate(story.steps)).get(request.path_params["number"])
            if not (step and step.act and step in playable()):
                return Response(status_code=409)
            step.act()
            step.played_at = time.monotonic()
        return Response(status_code=204)

    return Starlette(
        routes=[
            Route("/state", state),
            Route("/steps/{number:int}", play, methods=["POST"]),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
        ]
    )


def holdings(hub: LocalDataHub) -> dict[str, set[str]]:
    incidents, tags, links = set(), set(), set()
    for urn in hub.urns("incident"):
        if info := hub.aspect(urn, "incidentInfo"):
            incidents.add(f"{info.get('title', urn)} ({info['status']['state'].lower()})")
    for urn in (urn for kind in _SHOWN_TYPES for urn in hub.urns(kind)):
        name = urns.qualified_name(urn)
        fields = (hub.aspect(urn, "editableSchemaMetadata") or {}).get("editableSchemaFieldInfo", [])
        tagged = [(f"{name}.{field['fieldPath']}", field.get("globalTags")) for field in fields]
        for place, held in [(name, hub.aspect(urn, "globalTags")), *tagged]:
            tags |= {f"{urns.qualified_name(tag['tag'])} on {place}" for tag in (held or {}).get("tags", [])}
        memory = hub.aspect(urn, "institutionalMemory") or {}
        links |= {f"{link['description']} (on {name})" for link in memory.get("elements", [])}
    documents = {(hub.aspect(urn, "documentInfo") or {}).get("title", urn) for urn in hub.urns("document")}
    return {"Incidents": incidents, "Tags": tags, "Links": links, "Documents": documents}
