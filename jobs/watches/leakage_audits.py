"""Audits only the models whose verdict a change can have touched."""

from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np

from analysis.leakage import Rebuild
from analysis.leakage.audit import Auditor
from analysis.leakage.declared import LeakageOptions, short_name, words_of
from analysis.leakage.verdicts import Audit, CheckMethod, LeakageVerdict
from analysis.upstream_digests import as_numbers, digest
from connectors.dbt.variants import variants
from jobs.watch import Round, Update
from jobs.watches.model_memory import ModelMemory
from ledger.features import leakage as audits
from ledger.features.leakage import Audited

_ANY_PAST, _NOT_CLEAR = "whatever was found before", "not clear"


class ChangedAudits:
    def __init__(
        self,
        current: Round,
        options: LeakageOptions,
        stored: Mapping[str, Audited],
        rebuilds: Mapping[str, Rebuild | None],
    ) -> None:
        """`rebuilds` has every watched model."""
        snapshot = current.snapshot
        self._current, self._stored = current, stored
        self._auditor = auditor = Auditor(snapshot.graph, options, variants, snapshot.names)
        self._rebuilds = {model: made for model, made in rebuilds.items() if auditor.is_in_use or made}
        self._leaks = current.database.query(audits.may_have_leaked)
        self._memory, self._carriers = None, b""
        if self._rebuilds:
            basis = (repr(options), auditor.declared.sources, auditor.declared.unmatched)
            models = {*self._rebuilds, *current.database.query(audits.on_open_cards)}
            self._memory = ModelMemory(current, "leakage", models, basis)
            self._follow_carriers(self._memory)

    def new_verdicts(self) -> Iterator[Audit]:
        """Yields each audit whose verdict differs from the model's stored one."""
        if not (memory := self._memory):
            return
        carriers = digest(self._carriers)
        for model, rebuild in self._rebuilds.items():
            row, rebuilt = self._stored.get(model), repr(rebuild)
            past = row.first_finding_id if row and row.first_finding_id in self._leaks else None
            conditions = product((past, _ANY_PAST), (None, carriers))
            if row and any(memory.recalls(model, row.signature, rebuilt, *each) for each in conditions):
                continue
            leaked = self._current.database.query(audits.known, row)[1] if past else None
            audit = self._auditor.audit(model, rebuild, leaked)
            is_suspect = any(
                check.standing.is_suspect and check.route is not CheckMethod.EARLIER_AUDIT
                for check in audit.checks
            )
            # An earlier leak counts only where nothing is suspect now.
            past_read = _ANY_PAST if is_suspect else past
            carriers_read = carriers if self._auditor.reads_all_carriers(model) else None
            memory.note(model, audit.signature, rebuilt, past_read, carriers_read)
            if not row or row.signature != audit.signature:
                yield audit

    def is_clear(self, row: Audited) -> bool:
        """Tells whether a version that is no longer watched would be cleared now."""
        if self._memory and self._memory.recalls(row.model, _NOT_CLEAR, repr(row.rebuild)):
            return False
        is_clear = self._auditor.audit(row.model, row.rebuild).standing is LeakageVerdict.CLEAR_FOR_RELEASE
        if self._memory and not (is_clear or self._auditor.reads_all_carriers(row.model)):
            self._memory.note(row.model, _NOT_CLEAR, repr(row.rebuild))
        return is_clear

    def to_remember(self) -> list[Update]:
        return self._memory.updates(self._carriers) if self._memory else []

    def _follow_carriers(self, memory: ModelMemory) -> None:
        """Touches the tables whose SQL may name one that has begun or ceased to carry post-outcome rows.

        An audit flags SQL that reads a carrier which is not upstream, so no digest of a node shows that.
        """
        catalog, carriers = self._current.snapshot.catalog, self._auditor.declared.carrier_names
        # Each carrier's digest is followed by that of its short name, by which a vanished one is known.
        self._carriers = b"".join(digest(each) + digest(short_name(each[1])) for each in carriers.items())
        if self._carriers == memory.before.more or not memory.before.nodes:
            return
        now, before = (as_numbers(each).reshape(-1, 2) for each in (self._carriers, memory.before.more))
        names = [a[~np.isin(a[:, 0], b[:, 0]), 1] for a, b in ((now, before), (before, now))]
        changed = {name.tobytes() for name in np.concatenate(names)}
        seen, wanted, touched = set[str](), set[str](), []
        for node in memory.upstream.nodes:
            words = words_of(catalog, node)
            wanted.update(word for word in words - seen if digest(word) in changed)
            seen |= words
            touched += [] if wanted.isdisjoint(words) else [node]
        memory.touch(touched)
