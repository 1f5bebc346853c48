"""Short ways to write Block Kit in these tests."""

import base64

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def plain(text):
    return {"type": "plain_text", "text": text}


def section(text, **more):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **more}}


def button(label, **more):
    return {"type": "button", "text": plain(label), "action_id": label.lower(), **more}


def actions(*elements):
    return {"type": "actions", "elements": list(elements)}


def options(*labels):
    return [{"text": plain(label), "value": label.lower().replace(" ", "_")} for label in labels]


def select(label, *labels):
    return {
        "type": "static_select",
        "action_id": label.lower(),
        "placeholder": plain(label),
        "options": options(*labels),
    }


def rich(*spans):
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": list(spans)}]}


def field(block_id, kind="plain_text_input", optional=False, **more):
    element = {"type": kind, "action_id": "value", **more}
    return {
        "type": "input",
        "block_id": block_id,
        "label": plain(block_id.title()),
        "element": element,
        "optional": optional,
    }


def modal(*blocks, title="Decide", **more):
    return {
        "type": "modal",
        "callback_id": "form",
        "title": plain(title),
        "submit": plain("Save"),
        "blocks": list(blocks),
        **more,
    }
