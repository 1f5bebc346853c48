"""The one owner of DataHub's URN syntax and field paths."""

_PREFIX = "urn:li:"
_FIELD_PREFIX = "urn:li:schemaField:("
_DATASET_PREFIX = "urn:li:dataset:("
_OF_A_DATASET = _FIELD_PREFIX + _DATASET_PREFIX
_RESERVED = {",": "%2C", "(": "%28", ")": "%29"}


def is_urn(text: str) -> bool:
    return text.startswith(_PREFIX)


def entity_type(urn: str) -> str:
    """Return the URN's entity type, such as `dataset`. Empty for text that is no URN."""
    if urn.startswith(_DATASET_PREFIX):
        return "dataset"
    return urn[len(_PREFIX) :].partition(":")[0] if is_urn(urn) else ""


def key_parts(urn: str) -> tuple[str, ...]:
    """Return the URN's key, split on the commas that no inner bracket encloses."""
    key = urn[len(_PREFIX) :].partition(":")[2]
    if not (key.startswith("(") and key.endswith(")")):
        return (key,)
    parts: list[str] = []
    depth = 0
    for piece in key[1:-1].split(","):
        if depth > 0:
            parts[-1] += "," + piece
        else:
            parts.append(piece)
        depth += piece.count("(") - piece.count(")")
    return tuple(parts)


def decoded(part: str) -> str:
    """Undo the SDK's encoding, which touches only commas and brackets."""
    if "%" in part:
        for character, code in _RESERVED.items():
            part = part.replace(code, character)
    return part


def platform(urn: str) -> str:
    """Return the tool that holds the entity, such as `snowflake`; empty where the URN names none."""
    parts = key_parts(urn)
    kind = entity_type(urn)
    if kind == "dataJob" and entity_type(parts[0]) == "dataFlow":
        return platform(parts[0])
    if entity_type(parts[0]) == "dataPlatform":
        return key_parts(parts[0])[0]
    return parts[0] if kind in ("chart", "dashboard", "dataFlow") and len(parts) > 1 else ""


def qualified_name(urn: str) -> str:
    """Return the name inside the URN, such as `shop.main.orders`."""
    if urn.startswith(_DATASET_PREFIX) and urn[-1] == ")" and urn.count("(") == 1:
        # No inner bracket opens, so every comma splits.
        pieces = urn.split(",")
        if len(pieces) > 2:
            return decoded(pieces[1])
    parts = key_parts(urn)
    if entity_type(urn) in ("mlFeature", "mlPrimaryKey"):
        return decoded(".".join(parts))
    return decoded(parts[1] if len(parts) > 1 else parts[0])


def environment(urn: str) -> str:
    parts = key_parts(urn)
    return parts[2] if len(parts) == 3 else ""


def dataset_urn(on_platform: str, name: str, env: str = "PROD") -> str:
    return f"urn:li:dataset:(urn:li:dataPlatform:{on_platform},{_encoded(name)},{env})"


def field_urn(parent: str, path: str) -> str:
    return f"{_FIELD_PREFIX}{parent},{_encoded(path)})"


def split_field(urn: str) -> tuple[str, str] | None:
    """Return a schemaField URN's parent and field path; None for any other URN."""
    if not urn.startswith(_FIELD_PREFIX):
        return None
    # A sweep splits millions of these, nearly all of a dataset with no bracket in its name.
    head, closed, path = urn.partition(")")
    if path[:1] == "," and path[-1] == ")" and head.startswith(_OF_A_DATASET) and head.count("(") == 2:
        return head[len(_FIELD_PREFIX) :] + closed, decoded(path[1:-1])
    parts = key_parts(urn)
    return (parts[0], decoded(",".join(parts[1:]))) if len(parts) > 1 else None


def column_name(path: str) -> str:
    """Reduce a field path to its name: `[version=2.0].[type=string].email` gives `email`."""
    if not path.startswith("[version=2.0]"):
        return path
    pieces = [piece for piece in path.split(".") if not (piece.startswith("[") or piece.endswith("]"))]
    return ".".join(pieces) or path


def _encoded(part: str) -> str:
    return part.replace(",", "%2C").replace("(", "%28").replace(")", "%29")
