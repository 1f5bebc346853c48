"""Proves that SQL uses no post-outcome row that became available after the decision."""

from threading import Lock

from sqlglot import exp

from analysis.leakage import Fault, Proof, ProofQuestion, SqlVerdict
from analysis.leakage.proof.catalog import TableResolver
from analysis.leakage.proof.verdicts import verdict
from analysis.sql.parsing import parse, reading
from analysis.sql.results import UnreadableSqlError

KEPT_RESOLVERS = 4
_resolvers: list[TableResolver] = []
_lock = Lock()


def prove(sql: str, dialect: str | None, question: ProofQuestion) -> Proof:
    """Proves one text free of leakage, or finds its faults. What cannot be read is unchecked."""
    try:
        statements = parse(sql, dialect)
        if not statements:
            raise UnreadableSqlError("holds no query")
        with reading():
            resolver = _resolver(question)
            outputs, context = resolver.follow(sql, dialect)
            names = {each.name.lower() for tree in statements for each in tree.find_all(exp.Identifier)}
            return verdict(outputs, context, question.labels, names)
    except UnreadableSqlError as error:
        reason = f"The SQL {error}."
        return Proof(SqlVerdict.UNCHECKED, reason, (Fault(SqlVerdict.UNCHECKED, reason),))


def _resolver(question: ProofQuestion) -> TableResolver:
    """Returns the resolver for a question, kept so that a project's definitions are followed only once."""
    with _lock:
        found = next((each for each in _resolvers if each.answers(question)), None)
        if found is None:
            found = TableResolver(question)
            _resolvers[:] = [found, *_resolvers[: KEPT_RESOLVERS - 1]]
        return found
