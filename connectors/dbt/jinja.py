"""Jinja2's sandbox with a budget, so that a template can neither reach the machine nor exhaust it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from functools import wraps
from types import SimpleNamespace
from typing import Any, cast

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, Undefined, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from analysis.sql.results import UnreadableSqlError
from analysis.wording import shortened

MAX_TEMPLATE = 500_000  # Characters.
MAX_WORK = 20_000_000  # Characters handled in one rendering.
EXTENSIONS = ("jinja2.ext.do", "jinja2.ext.loopcontrols")

_STEP = 100  # What a call, a turn of a loop or an item of a list counts for.
_PADDING = frozenset({"center", "ljust", "rjust", "zfill", "expandtabs", "indent", "batch", "slice"})
_MULTIPLYING = frozenset({"replace", "join", "indent"})
_NOT_FOR_SQL = ("wordwrap", "urlize", "pprint", "random", "tojson", "round")
_UNSAFE_METHODS = frozenset({"to_bytes", "translate", "format_map"})
_WIDE_FIELD = re.compile(r"%[^a-zA-Z%]{0,20}(?:\d{5}|\*)|\{[^{}:]*:[^{}]{0,20}(?:\d{5}|\{)")


class PackageMacros(SimpleNamespace):
    """A package's macros by name. Unlike other attributes, these may begin with an underscore."""

    def __init__(self, find: Callable[[str], Any]) -> None:
        self.__find__ = find

    def __getattr__(self, name: str) -> Any:
        if (macro := self.__find__(name)) is None:
            raise AttributeError(name)
        return macro


class Sandbox(SandboxedEnvironment):
    """Renders templates within a budget, one at a time, and keeps what it has compiled."""

    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self) -> None:
        # The optimiser would run filters while compiling, outside the budget.
        super().__init__(
            undefined=StrictUndefined,
            extensions=EXTENSIONS,
            optimized=False,
        )
        self._left = MAX_WORK
        self._compiled: dict[str, Template] = {}
        del self.globals["lipsum"]
        self.filters = {
            name: self._guarded(name, function)
            for name, function in self.filters.items()
            if name not in _NOT_FOR_SQL
        }
        self.filters.update(dict.fromkeys(("as_bool", "as_native", "as_number", "as_text"), lambda v: v))
        self.filters["weighed"] = pass_context(lambda _, value: self._weighed(value))
        self.filters["counted"] = pass_context(lambda _, items, cost: self._counted(items, cost))

    def render(self, source: str, names: Mapping[str, Any]) -> str:
        """Renders a template, asking `names` only for those that it uses. Raises UnreadableSqlError."""
        self._left = MAX_WORK
        try:
            return self._run(source, names)[0]
        except UnreadableSqlError:
            raise
        except TemplateSyntaxError as error:
            reason = f"line {error.lineno}: {error.message}"
        except RecursionError:
            reason = "it is nested too deeply"
        except Exception as error:  # A template is a program, and can fail in any of Python's ways.
            reason = str(error) or type(error).__name__
        raise UnreadableSqlError(f"could not be rendered ({shortened(reason, 200)})")

    def inner(self, source: str, names: Mapping[str, Any]) -> str:
        """Renders during another rendering, and on its budget."""
        return self._run(source, names)[0]

    def macro(self, source: str, name: str, names: Mapping[str, Any]) -> Any:
        """Returns the macro that `source` defines, to be called during a rendering."""
        return self._run(source, names)[1].vars[name]

    def charged(self, function: Callable[..., Any], cost: int = 1) -> Callable[..., Any]:
        """Returns the function, made to pay `cost` times for what it is given."""

        def call(*args: Any, **kwargs: Any) -> Any:
            left = self._left
            self._weighed([args, kwargs])
            self._spend((left - self._left) * (cost - 1))
            return function(*args, **kwargs)

        return call

    def call(__self, __context: Context, __obj: Any, *args: Any, **kwargs: Any) -> Any:
        owner = getattr(getattr(__obj, "__wrapped__", __obj), "__self__", None)
        if isinstance(owner, str | bytes):
            args = tuple(list(item) if isinstance(item, Iterator) else item for item in args)
            __self._foresee(__obj.__name__, owner, [*args, *kwargs.values()])
        elif isinstance(owner, list | dict):
            __self._weighed(args)
        __self._spend(_STEP)
        return __self._weighed(super().call(__context, __obj, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "*":
            for repeated, times in ((left, right), (right, left)):
                if isinstance(repeated, Sized) and isinstance(times, int):
                    self._spend(len(repeated) * max(times, 0))
        elif operator == "**" and isinstance(left, int) and isinstance(right, int):
            self._spend(left.bit_length() * abs(right) * _STEP)
        elif operator == "%":
            self._foresee("format", left, [])
        return self._weighed(super().call_binop(context, operator, left, right))

    def getattr(self, obj: Any, attribute: str) -> Any:
        return _or_empty(obj, super().getattr(obj, attribute))

    def getitem(self, obj: Any, argument: Any) -> Any:
        return _or_empty(obj, super().getitem(obj, argument))

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        if isinstance(obj, PackageMacros) and not attr.startswith("__"):
            return True
        return attr not in _UNSAFE_METHODS and super().is_safe_attribute(obj, attr, value)

    def _tree(self, source: str) -> nodes.Template:
        return self.parse(source)

    def _run(self, source: str, names: Mapping[str, Any]) -> tuple[str, Context]:
        if len(source) > MAX_TEMPLATE:
            raise UnreadableSqlError(f"is a template of more than {MAX_TEMPLATE:,} characters")
        if source not in self._compiled:
            tree = _Metering().visit(self._tree(source))
            self._compiled[source] = self.from_string(tree.set_environment(self))
        template = self._compiled[source]
        context = template.new_context(cast("dict[str, Any]", names), shared=True)
        return "".join(template.root_render_func(context)), context

    def _guarded(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        first = 1 if hasattr(function, "jinja_pass_arg") else 0

        @wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            args = tuple(list(item) if isinstance(item, Iterator) else item for item in args)
            self._foresee(name, self._weighed(args[first]), [*args[first + 1 :], *kwargs.values()])
            return self._weighed(function(*args, **kwargs))

        return guarded

    def _foresee(self, name: str, subject: Any, arguments: list[Any]) -> None:
        """Charges beforehand for a call whose result can be far larger than what it is given."""
        if name in _PADDING:
            self._spend(sum(abs(item) for item in arguments if isinstance(item, int)) * _length(subject))
        if name in _MULTIPLYING:
            self._spend(_length(subject) * max(map(_length, arguments), default=1))
        if name == "format" and isinstance(subject, str) and _WIDE_FIELD.search(subject):
            self._spend(MAX_WORK + 1)

    def _counted(self, items: Iterable[Any], cost: int) -> Iterator[Any]:
        for item in items:
            self._spend(cost)
            yield item

    def _weighed(self, value: Any) -> Any:
        waiting = [value]
        while waiting:
            item = waiting.pop()
            if isinstance(item, str | bytes | range):
                self._spend(len(item))
            elif isinstance(item, int):
                self._spend(item.bit_length() * (1 + item.bit_length() // 1000))
            elif isinstance(item, list | tuple | dict):
                self._spend(_STEP * len(item))
                waiting += item.items() if isinstance(item, dict) else item
        return value

    def _spend(self, work: int) -> None:
        self._left -= work
        if self._left < 0:
            raise UnreadableSqlError("could not be rendered (it takes more work than the limit allows)")


def _or_empty(holder: Any, value: Any) -> Any:
    """Makes a key that a dict lacks false and empty, as dbt does. Any other missing name is an error."""
    return Undefined() if isinstance(holder, dict) and isinstance(value, StrictUndefined) else value


def _length(value: Any) -> int:
    return max(len(value), 1) if isinstance(value, Sized) and not isinstance(value, Undefined) else 1


class _Metering(NodeTransformer):
    """Puts loops and text through the budget, since the sandbox has no hook for either."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        cost = sum(_STEP + len(text.data) for text in node.find_all(nodes.TemplateData))
        node.iter = filtered(node.iter, "counted", nodes.Const(_STEP + cost))
        return node

    def visit_Concat(self, node: nodes.Concat | nodes.Output) -> nodes.Node:
        self.generic_visit(node)
        node.nodes = [filtered(part, "weighed") for part in node.nodes]
        return node

    visit_Output = visit_Concat


def filtered(value: nodes.Node, name: str, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(value, name, list(arguments), [], None, None, lineno=value.lineno)
