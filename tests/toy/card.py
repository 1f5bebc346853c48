from analysis.findings.finding import Case
from blocks import kit
from blocks.card import Card, planned_incidents
from blocks.kit import Json
from tests.toy.facts import OrphanFacts


class OrphanCard(Card[OrphanFacts]):
    def body(self, case: Case[OrphanFacts], max_items: int) -> list[Json]:
        return [kit.rich(kit.line("Nobody would be called if ", self.links.to(case.facts.table), " broke."))]

    def details(self, case: Case[OrphanFacts], max_items: int) -> list[Json]:
        return planned_incidents(case)
