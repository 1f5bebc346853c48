"""The shapes of what goes inside a block: text objects, controls, images and rich text."""

from collections.abc import Iterator

from sandbox.slack.directory import Json
from sandbox.slack.shapes import (
    Shape,
    array,
    boolean,
    by_type,
    complaint,
    distinct,
    either,
    integer,
    one_of,
    record,
    string,
)

ID = string(255)
URL = string(3000, pattern=r"[A-Za-z][A-Za-z0-9+.-]*:\S+")
DATE = r"\d{4}-\d{2}-\d{2}"


def text_kinds(most: int) -> dict[str, Shape]:
    return {
        "plain_text": record({"text": string(most)}, {"emoji": boolean}),
        "mrkdwn": record({"text": string(most)}, {"verbatim": boolean}),
    }


def text(most: int) -> Shape:
    return by_type(text_kinds(most))


def plain(most: int) -> Shape:
    return by_type({"plain_text": text_kinds(most)["plain_text"]})


def options_of(element: Json) -> list[Json]:
    groups = element.get("option_groups", [element])
    return [option for group in groups for option in group.get("options", [])]


def _coherent_options(element: Json, at: str) -> Iterator[str]:
    offered = options_of(element)
    yield from distinct(offered, "value", f"{at}/options")
    chosen = (
        [element["initial_option"]] if "initial_option" in element else element.get("initial_options", [])
    )
    if any(option not in offered for option in chosen):
        yield complaint("an initial option must exactly match one of the options", at)


def _option(label: Shape, **more: Shape) -> Shape:
    return record({"text": label, "value": string(150)}, {"description": label, **more})


def image(**more: Shape) -> Shape:
    file = record({}, {"id": string(pattern=r"F[A-Z0-9]{8,}"), "url": URL}, either("id", "url"))
    sources = {"image_url": string(3000, pattern=r"https?://\S+"), "slack_file": file}
    return record({"alt_text": string(2000)}, sources | more, either("image_url", "slack_file"))


_CONFIRM = record(
    {"title": plain(100), "text": text(300), "confirm": plain(30), "deny": plain(30)},
    {"style": one_of("primary", "danger")},
)
_CONTROL = {"action_id": ID, "confirm": _CONFIRM}
_FOCUSABLE = _CONTROL | {"focus_on_load": boolean}
_MENU_OPTION = _option(plain(75))
_LIST_OPTION = _option(text(75))
_GROUP = record({"label": plain(75), "options": array(_MENU_OPTION, 100)})

_CHOOSERS = {
    "static_select": record(
        {},
        _FOCUSABLE
        | {
            "placeholder": plain(150),
            "options": array(_MENU_OPTION, 100),
            "option_groups": array(_GROUP, 100),
            "initial_option": _MENU_OPTION,
        },
        either("options", "option_groups"),
        _coherent_options,
    ),
    "radio_buttons": record(
        {"options": array(_LIST_OPTION, 10)}, _FOCUSABLE | {"initial_option": _LIST_OPTION}, _coherent_options
    ),
    "checkboxes": record(
        {"options": array(_LIST_OPTION, 10)},
        _FOCUSABLE | {"initial_options": array(_LIST_OPTION, 10)},
        _coherent_options,
    ),
    "datepicker": record({}, _FOCUSABLE | {"placeholder": plain(150), "initial_date": string(pattern=DATE)}),
}
CONTROLS = _CHOOSERS | {
    "button": record(
        {"text": plain(75)},
        _CONTROL
        | {
            "value": string(2000),
            "url": URL,
            "style": one_of("primary", "danger"),
            "accessibility_label": string(75),
        },
    ),
    "overflow": record({"options": array(_option(plain(75), url=URL), 5)}, _CONTROL, _coherent_options),
}
# The app's answer to a `block_suggestion`. It may offer nothing.
SUGGESTIONS = record(
    {},
    {"options": array(_MENU_OPTION, 100, least=0), "option_groups": array(_GROUP, 100, least=0)},
    either("options", "option_groups"),
    _coherent_options,
)
INPUTS = _CHOOSERS | {
    "external_select": record(
        {},
        _FOCUSABLE
        | {"placeholder": plain(150), "initial_option": _MENU_OPTION, "min_query_length": integer(0, 3000)},
    ),
    "plain_text_input": record(
        {},
        {
            "action_id": ID,
            "placeholder": plain(150),
            "initial_value": string(3000, least=0),
            "multiline": boolean,
            "min_length": integer(0, 3000),
            "max_length": integer(1, 3000),
            "focus_on_load": boolean,
        },
    ),
}


def _style(*names: str) -> dict[str, Shape]:
    return {"style": record({}, dict.fromkeys(("bold", "italic", "strike", "underline", *names), boolean))}


_MENTION_STYLE = _style("highlight", "client_highlight", "unlink")
_SPANS = {
    "text": record({"text": string()}, _style("code")),
    "link": record({"url": URL}, {"text": string(), "unsafe": boolean} | _style("code")),
    "emoji": record({"name": string(pattern=r"[^\s:]\S*")}, {"unicode": string()} | _style()),
    "user": record({"user_id": string(pattern=r"[UW][A-Z0-9]+")}, _MENTION_STYLE),
    "usergroup": record({"usergroup_id": string(pattern=r"S[A-Z0-9]+")}, _MENTION_STYLE),
    "channel": record({"channel_id": string(pattern=r"[CGD][A-Z0-9]+")}, _MENTION_STYLE),
    "broadcast": record({"range": one_of("here", "channel", "everyone")}, _style()),
    "date": record(
        {"timestamp": integer(0, 10**10), "format": string()},
        {"url": URL, "fallback": string()} | _style("code"),
    ),
}
_RUN = {"elements": array(by_type(_SPANS))}
_BORDER = {"border": integer(0, 1)}
_SECTION = {"rich_text_section": record(_RUN)}
RICH_TEXT = by_type(
    _SECTION
    | {
        "rich_text_list": record(
            {"style": one_of("bullet", "ordered"), "elements": array(by_type(_SECTION))},
            _BORDER | {"indent": integer(0, 8), "offset": integer(0, 10**6)},
        ),
        "rich_text_quote": record(_RUN, _BORDER),
        "rich_text_preformatted": record(
            {"elements": array(by_type({kind: _SPANS[kind] for kind in ("text", "link")}))},
            _BORDER | {"language": string()},
        ),
    }
)
