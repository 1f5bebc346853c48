// Ties the page together: which conversation, tab and thread are showing, and the frame around them.

import { syncBlocks } from "./blocks.js";
import { Composer } from "./composer.js";
import { byId, el, setText, sync } from "./dom.js";
import { avatar, MessageList, replyCount, withDays } from "./messages.js";
import { drawModal, wireModal } from "./modal.js";
import { act, become, session, watch } from "./session.js";

const place = { channel: null, thread: null, home: false };
const readUpTo = new Map();
const messages = new MessageList(byId("messages"), (thread) => go({ thread }));
const replies = new MessageList(byId("replies"));
const composer = new Composer(byId("composer"), () => messages.toEnd());
const threadComposer = new Composer(byId("thread-composer"), () => replies.toEnd());

const titleOf = (channel) => (channel.is_im ? channel.name : `#${channel.name}`);
const isReply = (message) => message.thread_ts && message.thread_ts !== message.ts;

function setDrawer(name, open) {
  byId(name).classList.toggle("open", open);
  byId(`${name}-toggle`).setAttribute("aria-expanded", String(open));
}

function go(change) {
  Object.assign(place, change);
  setDrawer("sidebar", false);
  draw();
  if (change.channel) messages.toEnd();
  if (change.thread) replies.toEnd();
}

function followPermalink(url) {
  const [, channel, seconds, fraction] = url.pathname.match(/^\/archives\/(\w+)\/p(\d+)(\d{6})$/) ?? [];
  if (!channel) return false;
  const thread = url.searchParams.get("thread_ts");
  go({ channel, thread, home: false });
  (thread ? replies : messages).reveal(`${seconds}.${fraction}`);
  return true;
}

function drawSidebar({ channels, bot, team, reachable, shortcuts }, current) {
  readUpTo.set(current.id, current.messages.length);
  const build = (channel) =>
    el(
      "button.conversation",
      { onclick: () => go({ channel: channel.id, thread: null, home: false }) },
      channel.is_im ? avatar(bot) : el("span.hash", { "aria-hidden": "true" }, "#"),
      channel.name,
    );
  const refresh = (node, channel) => {
    node.setAttribute("aria-current", String(channel === current));
    node.classList.toggle("unread", channel.messages.length > (readUpTo.get(channel.id) ?? 0));
  };
  const key = (channel) => channel.id;
  sync(
    byId("channels"),
    channels.filter((channel) => !channel.is_im),
    key,
    build,
    refresh,
  );
  sync(
    byId("apps"),
    channels.filter((channel) => channel.is_im),
    key,
    build,
    refresh,
  );
  const run = (name) => {
    setDrawer("sidebar", false);
    act({ do: "shortcut", name });
  };
  sync(byId("shortcuts"), shortcuts, String, (name) =>
    el("button.conversation", { onclick: () => run(name) }, name),
  );
  setText(byId("team"), team);
  const presence = reachable ? "Headwater is connected" : "Headwater is not connected";
  setText(byId("presence"), session.online ? presence : "The local Slack has stopped");
  byId("presence").classList.toggle("up", session.online && reachable);
}

function drawChannel(channel, home) {
  const atHome = channel.is_im && place.home;
  setText(byId("title"), titleOf(channel));
  setText(byId("topic"), channel.topic);
  byId("tabs").hidden = !channel.is_im;
  byId("home-tab").setAttribute("aria-selected", String(atHome));
  byId("messages-tab").setAttribute("aria-selected", String(!atHome));
  byId("home").hidden = !atHome;
  byId("messages").hidden = byId("composer").hidden = atHome;
  sync(
    byId("home"),
    [home],
    (view) => view?.id,
    () => el("div.blocks"),
    (node, view) => syncBlocks(node, view?.blocks ?? [], view?.id),
  );
  messages.show(
    withDays(channel.messages.filter((item) => !isReply(item) || item.subtype === "thread_broadcast")),
  );
  composer.moveTo({ channel: channel.id }, `Message ${titleOf(channel)}`);
}

function drawThread(channel) {
  const parent = channel.messages.find((message) => message.ts === place.thread);
  byId("thread").hidden = !parent;
  if (!parent) return replies.show([]);
  const answers = channel.messages.filter((message) => isReply(message) && message.thread_ts === parent.ts);
  setText(byId("thread-place"), titleOf(channel));
  replies.show([
    parent,
    ...(parent.reply_count ? [{ rule: replyCount(parent.reply_count) }] : []),
    ...answers,
  ]);
  threadComposer.moveTo({ channel: channel.id, thread_ts: parent.ts }, "Reply…");
}

function draw() {
  const { channels, home, modals } = session.state;
  // Each person has a DM of their own, so a change of person moves from one DM to the other.
  const channel =
    channels.find(({ id }) => id === place.channel) ??
    channels.find(({ is_im: direct }) => direct === Boolean(place.channel?.startsWith("D")));
  place.channel = channel.id;
  drawSidebar(session.state, channel);
  drawChannel(channel, home);
  drawThread(channel);
  drawModal(modals);
}

function drawOnce({ users, bot, me, panel }) {
  const people = Object.entries(users).filter(([id]) => id !== bot);
  byId("user").append(...people.map(([id, name]) => el("option", { value: id, selected: id === me }, name)));
  if (panel) byId("story").append(el("iframe", { title: "Story", src: "/story/" }));
  byId("story").hidden = byId("story-toggle").hidden = !panel;
  followPermalink(new URL(location.href));
}

for (const name of ["sidebar", "story"]) {
  byId(`${name}-toggle`).addEventListener("click", () => {
    const open = !byId(name).classList.contains("open");
    for (const drawer of ["sidebar", "story"]) setDrawer(drawer, open && drawer === name);
  });
}
byId("user").addEventListener("change", async (event) => {
  await become(event.target.value);
  if (place.home) act({ do: "open_home" });
});
byId("close-thread").addEventListener("click", () => go({ thread: null }));
byId("messages-tab").addEventListener("click", () => go({ home: false }));
byId("home-tab").addEventListener("click", () => {
  go({ home: true, thread: null });
  act({ do: "open_home" });
});
document.addEventListener("click", (event) => {
  const href = event.target.closest("a[href]")?.href;
  if (href?.startsWith(`${location.origin}/`) && followPermalink(new URL(href))) event.preventDefault();
});
wireModal();
watch(() => {
  if (!place.channel) drawOnce(session.state);
  draw();
});
