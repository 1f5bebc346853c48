"""The sandbox, carrying unknown values through and noting which line each piece of text comes from."""

import re
from collections.abc import Mapping
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any

from jinja2 import Undefined, nodes, pass_context
from jinja2.runtime import Context
from jinja2.visitor import NodeTransformer

from analysis.sql.results import UnreadableSqlError
from connectors.dbt.jinja import Sandbox, filtered
from connectors.dbt.unknowns import HOLE, Branches, Unknown

_MARK = re.compile("\0(\\d+)\0")


class TracingSandbox(Sandbox):
    intercepted_binops = Sandbox.intercepted_binops | {"-", "/", "//"}

    def __init__(self, marks_lines: bool = True) -> None:
        super().__init__()
        self._marks_lines = marks_lines
        self.branches = Branches()
        self._model = ""
        self.filters = {name: self._carrying(name, function) for name, function in self.filters.items()}
        self.tests = {name: self._carrying(name, function) for name, function in self.tests.items()}
        self.filters["doubted"] = pass_context(lambda _, value: self.branches.doubted(value))

    def render(self, source: str, names: Mapping[str, Any]) -> str:
        """Renders a template with marks of its lines in the text, which `unmarked` takes out."""
        self._model = source if self._marks_lines else ""
        return super().render(source, names)

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, Unknown):
            return self.branches.unknown(f"{obj!r}.{attribute}")
        try:
            value = super().getattr(obj, attribute)
        except UnreadableSqlError:
            return self.branches.unknown(f"adapter.{attribute}")
        if isinstance(obj, SimpleNamespace) and isinstance(value, Undefined):
            return self.branches.unknown(attribute)
        return value

    def getitem(self, obj: Any, argument: Any) -> Any:
        return self.branches.applied("item", super().getitem, obj, self.branches.doubted(argument))

    def call(__self, __context: Context, __obj: Any, *args: Any, **kwargs: Any) -> Any:
        result = super().call(__context, __obj, *args, **kwargs)
        owner = getattr(__obj, "__self__", None)
        if isinstance(owner, str) and HOLE.search(owner) and not isinstance(result, str):
            return __self.branches.unknown(f"{owner}.{__obj.__name__}{args!r}")
        return result

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return self.branches.applied(operator, partial(super().call_binop, context, operator), left, right)

    def _tree(self, source: str) -> nodes.Template:
        tree = _Doubting().visit(self.parse(source))
        return _Marking().visit(tree) if source == self._model else tree  # type: ignore[no-any-return]

    def _carrying(self, name: str, function: Any) -> Any:
        if name in ("weighed", "counted"):
            return function

        @wraps(function)
        def carrying(*args: Any, **kwargs: Any) -> Any:
            result = self.branches.applied(name, function, *args, **kwargs)
            if isinstance(result, int | float):
                # Such as `| int` or `is eq`, on text that holds an unknown value.
                return self.branches.applied(name, lambda *_: result, *map(self.branches.doubted, args))
            return result

        return carrying


def unmarked(text: str) -> tuple[str, tuple[int, ...]]:
    """Returns the SQL, and for each of its lines the template's line at which that starts."""
    lines, origins, current = [], [], 1
    for marked in text.split("\n"):
        pieces = _MARK.split(marked)
        numbers = [current, *map(int, pieces[1::2])]
        written = (number for number, piece in zip(numbers, pieces[::2], strict=True) if piece.strip())
        current = numbers[-1]
        origins.append(next(written, current))
        lines.append("".join(pieces[::2]))
    return "\n".join(lines), tuple(origins)


class _Doubting(NodeTransformer):
    def visit_Compare(self, node: nodes.Compare | nodes.Operand) -> nodes.Node:
        self.generic_visit(node)
        node.expr = filtered(node.expr, "doubted")
        return node

    def visit_If(self, node: nodes.If | nodes.CondExpr) -> nodes.Node:
        self.generic_visit(node)
        node.test = filtered(node.test, "doubted")
        return node

    def visit_Not(self, node: nodes.Not) -> nodes.Node:
        self.generic_visit(node)
        node.node = filtered(node.node, "doubted")
        return node

    visit_Operand = visit_Compare
    visit_CondExpr = visit_If


class _Marking(NodeTransformer):
    def visit_Output(self, node: nodes.Output) -> nodes.Node:
        parts: list[nodes.Expr] = []
        for part in node.nodes:
            if isinstance(part, nodes.TemplateData):
                lines = enumerate(part.data.split("\n"), part.lineno)
                text = "\n".join(f"\0{number}\0{line}" for number, line in lines)
                parts.append(nodes.TemplateData(text, lineno=part.lineno))
            else:
                parts += [nodes.TemplateData(f"\0{part.lineno}\0", lineno=part.lineno), part]
        node.nodes = parts
        return node

    def visit_Macro(self, node: nodes.Node) -> nodes.Node:
        """Leaves a block unmarked, since the template can trim or compare its text."""
        return node

    visit_AssignBlock = visit_CallBlock = visit_FilterBlock = visit_Macro
