from sandbox.slack import APPROVER
from tests.sandbox.slack.kit import actions, button, modal, section


def test_only_a_trigger_from_the_modal_can_push_onto_it(start):
    rig, triggers = start().connect("http"), []

    @rig.bolt.action("next")
    def keep(ack, body):
        triggers.append(body["trigger_id"])
        ack()

    def trigger(surface):
        assert rig.slack.click(APPROVER, surface, "Next").ok
        return triggers.pop()

    card, pushed = rig.post(actions(button("Next"))), modal(section("Pushed"))
    rig.client.views_open(trigger_id=trigger(card), view=modal(actions(button("Next"))))
    assert rig.refusal(rig.client.views_push, trigger_id=trigger(card), view=pushed)["error"] == "not_found"
    assert rig.client.views_push(trigger_id=trigger(rig.slack.modal(APPROVER)), view=pushed)["ok"]
