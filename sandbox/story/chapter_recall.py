"""The chapter in which a camera was out of focus for three weeks, and only what learned from it stops."""

from sandbox.story.fleet import Fleet, robot
from sandbox.story.stage import Chapter, Story, StoryStep


def recall(story: Story) -> Chapter:
    fleet, readings = Fleet(story.clock().date()), story.folder / "sharpness.csv"

    def go_bad() -> None:
        fleet.write_readings(readings, bad_days=99)

    def recover() -> None:
        fleet.write_readings(readings, bad_days=16)
        story.ingest(fleet.retrained(fleet.on_bad_model()))

    def is_down() -> bool:
        properties = story.hub.aspect(robot(0), "mlModelDeploymentProperties") or {}
        return properties.get("status") == "OUT_OF_SERVICE"

    def ask() -> None:
        steps[2].text = story.ask_interlock("robot-00") + " " + story.ask_interlock("robot-02")

    fleet.write_readings(readings, bad_days=0)
    story.ingest(fleet.catalog())
    steps = [
        StoryStep(
            "Bad readings",
            "Quality checks arrive for three weeks of captures: the camera was out of focus.",
            "Send the readings",
            go_bad,
        ),
        StoryStep(
            "Two approvals",
            "Confirm the card, click Start a recall and post it. It takes most of one site, "
            "so approve it as On-call and then as Data lead.",
            happened=lambda: is_down() or steps[3].done,
        ),
        StoryStep("The interlock", "Two robots ask whether they may arm.", "Ask the interlock", ask),
        StoryStep(
            "Recovery",
            "The camera reads well again, and the robots get a model that never saw those weeks. "
            "Approve their release.",
            "Repair and redeploy",
            recover,
        ),
    ]
    metric = {"name": "Camera sharpness", "asset": "dock_camera", "file": str(readings), "delay_minutes": 0}
    return Chapter("A camera goes out of focus", steps, {"metrics": [metric]})
