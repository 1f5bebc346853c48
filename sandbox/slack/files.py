"""The three steps of a file upload, and the check that an image block names a usable file."""

import mimetypes
from urllib.parse import quote

from sandbox.slack.arguments import Arguments, Refusal
from sandbox.slack.conversations import joined
from sandbox.slack.directory import BOT_USER, Json
from sandbox.slack.shapes import complaint, objects
from sandbox.slack.workspace import FROM_BOT, UploadedFile, Workspace, new_id

_SIGNATURES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}


def image_type(file: UploadedFile) -> str | None:
    return next((kind for start, kind in _SIGNATURES.items() if file.content.startswith(start)), None)


def describe(file: UploadedFile) -> Json:
    return {
        "id": file.id,
        "name": file.name,
        "title": file.title,
        "mimetype": image_type(file) or mimetypes.guess_type(file.name)[0] or "application/octet-stream",
        "size": len(file.content),
        "user": BOT_USER,
        "alt_txt": file.alt_text,
        "url_private": file.url,
        "permalink": file.url,
        "channels": list(file.channels),
    }


def unusable_images(workspace: Workspace, blocks: list[Json]) -> list[str]:
    ready_by = workspace.now() - workspace.file_processing_seconds
    usable = {
        reference
        for file in workspace.files.values()
        if file.completed_at is not None and file.completed_at <= ready_by and image_type(file)
        for reference in (file.id, file.url)
    }
    return [
        complaint("invalid slack file", f"/blocks/{index}/slack_file")
        for index, block in enumerate(blocks)
        for item in objects(block)
        if "slack_file" in item and usable.isdisjoint(item["slack_file"].values())
    ]


def start_upload(workspace: Workspace, args: Arguments) -> Json:
    name, file_id = args.required("filename"), new_id("F")
    if not args.count("length", 0):
        raise Refusal("invalid_arguments", ["must be greater than 0 [json-pointer:/length]"])
    url = f"{workspace.origin}/files/{file_id}/{quote(name, safe='')}"
    workspace.files[file_id] = UploadedFile(file_id, name, name, url, args.text("alt_txt"))
    return {"file_id": file_id, "upload_url": f"{workspace.origin}/upload/{file_id}"}


def receive_upload(workspace: Workspace, file_id: str, content: bytes) -> None:
    file = workspace.files.get(file_id)
    if file is None or file.completed_at is not None:
        raise Refusal("file_not_found", status=404)
    file.content = content


def complete_upload(workspace: Workspace, args: Arguments) -> Json:
    entries = args.structure("files")
    if not (isinstance(entries, list) and entries and all(isinstance(entry, dict) for entry in entries)):
        raise Refusal("invalid_arguments", ["must provide an array of objects [json-pointer:/files]"])
    named = args.text("channel_id") or args.text("channels")
    channels = [joined(workspace, channel).id for channel in named.split(",") if channel]
    comment, thread_ts = args.text("initial_comment"), args.text("thread_ts")
    files = []
    for entry in entries:
        file = workspace.files.get(str(entry.get("id")))
        if file is None or not file.content or file.completed_at is not None:
            raise Refusal("file_not_found")
        files.append(file)
    for file, entry in zip(files, entries, strict=True):
        file.title = str(entry.get("title") or file.name)
        file.completed_at = workspace.now()
        file.channels = channels
    described = [describe(file) for file in files]
    for channel in channels:
        workspace.post(channel, FROM_BOT | {"text": comment, "files": described}, thread_ts)
    return {"files": described}


def info(workspace: Workspace, args: Arguments) -> Json:
    file = workspace.files.get(args.required("file"))
    if file is None or file.completed_at is None:
        raise Refusal("file_not_found")
    return {"file": describe(file)}
