"""What every row of a result has in common: the filters that it passed and the tables that it is from."""

from analysis.sql.algorithms import reachable
from analysis.sql.rows import Rows, RowStep
from analysis.sql.values import GraphNode


def population_of(rows: Rows) -> set[GraphNode | str]:
    """Returns the filters that every row has passed, and the tables of which every row needs a row."""

    def below(step: Rows) -> list[Rows]:
        if step.step is RowStep.GROUP and not step.clauses:
            return []
        is_inner = step.step is RowStep.JOIN and step.detail in ("inner", "semi", "left semi")
        if step.step is RowStep.JOIN and not (is_inner or step.detail in ("left", "anti", "left anti")):
            return []
        return [*([step.source] if step.source else []), *(step.others if is_inner else ())]

    def of(top: Rows, depth: int) -> set[GraphNode | str]:
        found: set[GraphNode | str] = set()
        for step in reachable([top], below):
            if step.step is RowStep.TABLE:
                found.update(step.tables)
            elif step.step is RowStep.FILTER:
                found.update(step.clauses)
            elif step.step is RowStep.UNION and not depth:
                found.update(set.intersection(*(of(branch, depth + 1) for branch in step.others)))
        return found

    return of(rows, 0)
