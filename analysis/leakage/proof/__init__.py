"""Proves that SQL uses no post-outcome row that became available after the decision."""

from threading import Lock

from sqlglot import exp

from analysis.leakage import Fault, Proof, Question, SqlVerdict
from analysis.leakage.proof.catalog import Catalog
from analysis.leakage.proof.verdicts import verdict
from analysis.sql.parsing import parse, reading
from analysis.sql.results import UnreadableSqlError

KEPT_CATALOGS = 4
_catalogs: list[Catalog] = []
_lock = Lock()


def prove(sql: str, dialect: str | None, question: Question) -> Proof:
    """Never raises: what cannot be read is unchecked."""
    try:
        statements = parse(sql, dialect)
        if not statements:
            raise UnreadableSqlError("holds no query")
        with reading():
            catalog = _catalog(question)
            outputs, context = catalog.follow(sql, dialect)
            names = {each.name.lower() for tree in statements for each in tree.find_all(exp.Identifier)}
            return verdict(outputs, context, question.labels, names)
    except UnreadableSqlError as error:
        reason = f"The SQL {error}."
        return Proof(SqlVerdict.UNCHECKED, reason, (Fault(SqlVerdict.UNCHECKED, reason),))


def _catalog(question: Question) -> Catalog:
    """A project asks one question of every model, and its definitions need following only once."""
    with _lock:
        found = next((each for each in _catalogs if each.answers(question)), None)
        if found is None:
            found = Catalog(question)
            _catalogs[:] = [found, *_catalogs[: KEPT_CATALOGS - 1]]
        return found
