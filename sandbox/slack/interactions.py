"""What people do: click, submit, run a command, write. Each builds Slack's payload and waits for the ack."""

import time
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from sandbox.slack import chat, controls, menus
from sandbox.slack.arguments import Arguments, Refusal
from sandbox.slack.delivery import Ack, Delivery, EnvelopeType
from sandbox.slack.directory import APP, BOT_USER, CHANNEL, PARTNER_TEAM, TEAM, TEAM_DOMAIN, Json, User, dm
from sandbox.slack.elements import SUGGESTIONS, options_of
from sandbox.slack.markup import as_delivered
from sandbox.slack.views import settle_submission
from sandbox.slack.workspace import NotPossible, Workspace, is_reply, new_id


def _interaction(kind: str, who: User) -> Json:
    return {
        "type": kind,
        "api_app_id": APP,
        "team": {"id": TEAM, "domain": TEAM_DOMAIN},
        "user": {"id": who.id, "username": who.handle, "name": who.handle, "team_id": who.team},
        "enterprise": None,
        "is_enterprise_install": False,
    }


def _unusable(ack: Ack, refusal: Refusal) -> Ack:
    return Ack(False, ack.body, "; ".join([refusal.error, *refusal.messages]))


@dataclass(eq=False)
class Interactions:
    """Sends people's actions to the app, never holding the lock that the app's API calls need."""

    workspace: Workspace
    delivery: Delivery
    scopes: frozenset[str]
    command_name: str
    shortcuts: Mapping[str, str]

    def click(
        self,
        user: str,
        surface: Json,
        label: str,
        *,
        option: Any = None,
        block_id: str | None = None,
        entered: Mapping[str, Any] | None = None,
    ) -> Ack:
        """Use the first control with this label or action id in a message or view, confirming if asked."""
        is_modal = surface["type"] == "modal"
        blocks = menus.with_offers(surface, self.workspace.offers) if is_modal else surface.get("blocks", [])
        block, control, offered = controls.find(blocks, label, block_id)
        action = controls.action(block, control, offered if option is None else option)
        state = controls.state(blocks, entered or {})
        if leaf := state["values"].get(block["block_id"], {}).get(control["action_id"]):
            leaf |= {key: action[key] for key in leaf}
        payload = _interaction("block_actions", self.workspace.person(user))
        with self.workspace.lock:
            payload["actions"] = [action | {"action_ts": self.workspace.next_ts()}]
            payload["trigger_id"] = self.workspace.issue_trigger(user, is_modal)
            if surface["type"] == "message":
                payload |= self._from_message(user, surface) | {"state": state}
            else:
                payload["container"] = {"type": "view", "view_id": surface["id"]}
                payload["view"] = surface | {"state": state}
        ack = self.delivery.send(EnvelopeType.INTERACTION, payload)
        return replace(ack, response_url=payload.get("response_url", ""))

    def _from_message(self, user: str, message: Json) -> Json:
        channel = self.workspace.channel_of(user, message.get("channel", ""))
        if message.get("visible_to", user) != user:
            raise NotPossible(f"{self.workspace.person(user).name} cannot see that ephemeral message.")
        ephemeral = "visible_to" in message
        container = {
            "type": "message",
            "message_ts": message["ts"],
            "channel_id": channel.id,
            "is_ephemeral": ephemeral,
        }
        if is_reply(message):
            container["thread_ts"] = message["thread_ts"]
        origin: Json = {
            "container": container,
            "channel": {"id": channel.id, "name": channel.name},
            "response_url": self.workspace.issue_response_url(user, channel.id, message["ts"]),
        }
        if not ephemeral:
            origin["message"] = {key: value for key, value in message.items() if key != "channel"}
        return origin

    def _top_modal(self, user: str) -> Json:
        name = self.workspace.person(user).name
        if not self.workspace.modals[user]:
            raise NotPossible(f"{name} has no modal open.")
        return deepcopy(self.workspace.modals[user][-1])

    def submit(self, user: str, entered: Mapping[str, Any] | None = None) -> Ack:
        """Fill in the top modal by block id and submit it. With a required input empty, nothing is sent."""
        entered = entered or {}
        with self.workspace.lock:
            view = self._top_modal(user)
            trigger_id = self.workspace.issue_trigger(user, is_from_modal=True)
        if "submit" not in view:
            raise NotPossible("This modal has no submit button.")
        blocks = menus.with_offers(view, self.workspace.offers)
        view["state"] = controls.state(blocks, entered)
        if errors := controls.input_errors(blocks, entered):
            return Ack(False, {"response_action": "errors", "errors": errors}, "invalid_input")
        payload = _interaction("view_submission", self.workspace.person(user))
        payload |= {"view": view, "trigger_id": trigger_id, "response_urls": []}
        # Slack does not promise the team here, so an app must not come to depend on it.
        del payload["user"]["team_id"]
        ack = self.delivery.send(EnvelopeType.INTERACTION, payload)
        if ack.ok:
            try:
                with self.workspace.lock:
                    settle_submission(self.workspace, user, view["id"], ack.body)
            except Refusal as refusal:
                return _unusable(ack, refusal)
        return ack

    def suggest(self, user: str, block_id: str, text: str) -> Ack:
        """Type in an external select of the top modal. Only what the app offers can then be submitted."""
        with self.workspace.lock:
            view = self._top_modal(user)
        control = menus.external_select(view, block_id)
        if len(text) < control.get("min_query_length", menus.DEFAULT_MIN_QUERY_LENGTH):
            return Ack(False, error="query_too_short")
        payload = _interaction("block_suggestion", self.workspace.person(user))
        payload |= {"block_id": block_id, "action_id": control["action_id"], "value": text}
        payload |= {"container": {"type": "view", "view_id": view["id"]}, "view": view}
        del payload["user"]["team_id"]  # Slack's own example has none.
        ack = self.delivery.send(EnvelopeType.INTERACTION, payload)
        if not ack.ok:
            return ack
        if problems := list(SUGGESTIONS(ack.body, "")):
            return _unusable(ack, Refusal("invalid_response", problems))
        with self.workspace.lock:
            offers, key = self.workspace.offers, (view["id"], block_id)
            offers[key] = [*options_of(ack.body), *offers.get(key, [])]
        return ack

    def shortcuts_of(self, user: str) -> list[str]:
        """Name the global shortcuts that this person can run."""
        has_any = self.workspace.person(user).team != PARTNER_TEAM and "commands" in self.scopes
        return list(self.shortcuts) if has_any else []

    def shortcut(self, user: str, name: str) -> Ack:
        """Run a global shortcut. Its payload has no channel and no response URL."""
        if name not in self.shortcuts_of(user):
            return Ack(False, error="unknown_shortcut")
        payload = _interaction("shortcut", self.workspace.person(user))
        del payload["api_app_id"], payload["user"]["name"]
        with self.workspace.lock:
            payload |= {"callback_id": self.shortcuts[name], "action_ts": self.workspace.next_ts()}
            payload["trigger_id"] = self.workspace.issue_trigger(user)
        return self.delivery.send(EnvelopeType.INTERACTION, payload)

    def close(self, user: str, *, everything: bool = False) -> Ack:
        """Press the top modal's close button, or close `everything` in its stack."""
        with self.workspace.lock:
            view = self._top_modal(user)
            cleared = everything or view.get("clear_on_close", False)
            del self.workspace.modals[user][0 if cleared else -1 :]
        if not view.get("notify_on_close"):
            return Ack(True)
        payload = _interaction("view_closed", self.workspace.person(user))
        return self.delivery.send(EnvelopeType.INTERACTION, payload | {"view": view, "is_cleared": cleared})

    def command(self, user: str, text: str, channel: str = CHANNEL, thread_ts: str | None = None) -> Ack:
        """Run the slash command; `text` is what follows its name."""
        who, conversation = self.workspace.person(user), self.workspace.channel_of(user, channel)
        if thread_ts:
            return Ack(False, error="not_supported_in_threads")
        if who.team == PARTNER_TEAM or "commands" not in self.scopes:
            return Ack(False, error="unknown_command")
        with self.workspace.lock:
            payload = {
                "command": self.command_name,
                "text": as_delivered(text.strip()),
                "user_id": who.id,
                "user_name": who.handle,
                "team_id": TEAM,
                "team_domain": TEAM_DOMAIN,
                "channel_id": conversation.id,
                "channel_name": conversation.name,
                "api_app_id": APP,
                "is_enterprise_install": "false",
                "response_url": self.workspace.issue_response_url(user, channel),
                "trigger_id": self.workspace.issue_trigger(user),
            }
        ack = self.delivery.send(EnvelopeType.COMMAND, payload)
        try:
            with self.workspace.lock:
                if ack.body.get("response_type") == "in_channel":
                    typed = f"{self.command_name} {payload['text']}"
                    self.workspace.post(channel, {"user": user, "team": who.team, "text": typed})
                if ack.body.get("text") or ack.body.get("blocks"):
                    chat.reply(self.workspace, user, channel, Arguments(ack.body))
        except Refusal as refusal:
            return _unusable(ack, refusal)
        return ack

    def say(
        self, user: str, text: str, channel: str = CHANNEL, thread_ts: str | None = None, deliveries: int = 1
    ) -> Json:
        """Post typed text. The app hears of it, `deliveries` times, if it is a mention or a DM."""
        return self.say_and_wait(user, text, channel, thread_ts, deliveries)[0]

    def say_and_wait(
        self, user: str, text: str, channel: str, thread_ts: str | None = None, deliveries: int = 1
    ) -> tuple[Json, Ack]:
        """Post as `say` does, and also return the app's answer to the last delivery."""
        who, conversation = self.workspace.person(user), self.workspace.channel_of(user, channel)
        if not text.strip():
            raise NotPossible("A message needs some text.")
        if text.split()[0] == self.command_name:
            raise NotPossible(f"{self.command_name} is a slash command, not a message, and not for threads.")
        with self.workspace.lock:
            if thread_ts and not self.workspace.find(channel, thread_ts):
                raise NotPossible(f"There is no message {thread_ts} in {channel} to reply to.")
            content = {"user": user, "team": who.team, "text": as_delivered(text.strip())}
            message = self.workspace.post(channel, content, thread_ts) | {"channel": channel}
        event = message | {"event_ts": message["ts"], "user_team": who.team, "source_team": who.team}
        if conversation.is_im or conversation.is_mpim:
            # In a group DM the app hears every message, and a mention is no event of its own.
            event["channel_type"] = conversation.kind
            is_sent = f"{conversation.kind}:history" in self.scopes
        else:
            event["type"] = "app_mention"
            mentioned = f"<@{BOT_USER}>" in message["text"]
            is_sent = mentioned and BOT_USER in conversation.members and "app_mentions:read" in self.scopes
        return message, self._announce(event, deliveries) if is_sent else Ack(True)

    def open_home(self, user: str) -> Ack:
        who = self.workspace.person(user)
        event: Json = {"type": "app_home_opened", "user": who.id, "channel": dm(user), "tab": "home"}
        with self.workspace.lock:
            event["event_ts"] = self.workspace.next_ts()
            if user in self.workspace.homes:
                event["view"] = deepcopy(self.workspace.homes[user])
        return self._announce(event, 1)

    def _announce(self, event: Json, deliveries: int) -> Ack:
        installation = {"team_id": TEAM, "user_id": BOT_USER, "is_bot": True, "is_enterprise_install": False}
        wrapper = {
            "type": "event_callback",
            "event_id": new_id("Ev"),
            "event_time": int(time.time()),
            "team_id": TEAM,
            "api_app_id": APP,
            "authorizations": [installation | {"enterprise_id": None}],
            "is_ext_shared_channel": event["channel"] in self.workspace.externally_shared,
            "event": event,
        }
        return self.delivery.send_event(wrapper, deliveries)
