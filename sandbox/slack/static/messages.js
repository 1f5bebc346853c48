// Draws a list of messages, and keeps it scrolled to the end for a reader who is there.

import { syncBlocks } from "./blocks.js";
import { el, sync } from "./dom.js";
import { session } from "./session.js";
import { clock, nearbyDay } from "./tokens.js";

const AVATAR_COLOURS = ["#2e7d5b", "#b4532a", "#5b4bb7", "#8a6d12"];

const momentOf = (ts) => new Date(Number(ts) * 1000);

export function avatar(user) {
  const { users, bot } = session.state;
  if (user === bot) return el("img.avatar", { src: "/static/icon.svg", alt: "" });
  const node = el("span.avatar", { "aria-hidden": "true" }, users[user][0]);
  node.style.background = AVATAR_COLOURS[Object.keys(users).indexOf(user) % AVATAR_COLOURS.length];
  return node;
}

function file({ name, title, size, mimetype, url_private: url, alt_txt: alt }) {
  const href = new URL(url).pathname;
  const weight = size < 1024 ? `${size} bytes` : `${Math.round(size / 1024)} KB`;
  const card = el(
    "a.file",
    { href, download: name },
    el("span.file-kind", { "aria-hidden": "true" }, name.split(".").at(-1).slice(0, 4)),
    el("span", {}, el("b", {}, title), el("small", {}, `Download · ${weight}`)),
  );
  const shown = /^image\/(png|jpeg|gif)$/.test(mimetype);
  return el("div", {}, shown && el("figure", {}, el("img", { src: href, alt: alt || title })), card);
}

export const replyCount = (count) => `${count} ${count === 1 ? "reply" : "replies"}`;

function frame(message, openThread) {
  const moment = momentOf(message.ts);
  const name = session.state.users[message.user];
  const reply = {
    "aria-label": "Reply in thread",
    onclick: () => openThread(message.thread_ts ?? message.ts),
  };
  return el(
    message.visible_to ? "article.message.ephemeral" : "article.message",
    { "data-ts": message.ts, "aria-label": `${name} at ${clock(moment)}` },
    message.visible_to && el("p.only-you", {}, "Only visible to you"),
    avatar(message.user),
    el(
      "div.content",
      {},
      el(
        "div.byline",
        {},
        el("b", {}, name),
        message.bot_id && el("span.badge", {}, "APP"),
        el("time", { datetime: moment.toISOString() }, clock(moment)),
      ),
      el("div.blocks"),
      message.files?.map(file),
      el("span.edited", {}, "(edited)"),
      el("div.thread-summary"),
    ),
    openThread && !message.visible_to && el("button.reply", reply, "Reply"),
  );
}

function fill(node, message, openThread) {
  const text = message.text ? [{ type: "section", text: { type: "mrkdwn", text: message.text } }] : [];
  syncBlocks(node.querySelector(".blocks"), message.blocks ?? text, message.ts);
  node.querySelector(".edited").hidden = !message.edited;
  const summary = () =>
    el(
      "button",
      { onclick: () => openThread(message.ts) },
      message.reply_users.map(avatar),
      el("b", {}, replyCount(message.reply_count)),
      el("span", {}, `Last reply ${clock(momentOf(message.latest_reply))}`),
    );
  const counts = openThread && message.reply_count ? [message.reply_count] : [];
  sync(node.querySelector(".thread-summary"), counts, String, summary);
}

export function withDays(messages) {
  const dayOf = ({ ts }) =>
    nearbyDay(momentOf(ts)) ?? momentOf(ts).toLocaleDateString("en-US", { dateStyle: "full" });
  return messages.flatMap((message, index) =>
    index && dayOf(messages[index - 1]) === dayOf(message) ? [message] : [{ rule: dayOf(message) }, message],
  );
}

export class MessageList {
  #scroller;
  #openThread;
  #following = true;
  #lastTop = 0;

  constructor(scroller, openThread) {
    this.#scroller = scroller;
    this.#openThread = openThread;
    scroller.addEventListener("scroll", () => {
      const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24;
      if (atEnd || scroller.scrollTop < this.#lastTop) this.#following = atEnd;
      this.#lastTop = scroller.scrollTop;
    });
    // Watching sizes also catches an image that loads after its message was drawn.
    const sizes = new ResizeObserver(() => this.#following && !this.#hasOpenMenu() && this.toEnd());
    sizes.observe(scroller);
    sizes.observe(scroller.firstElementChild);
  }

  #hasOpenMenu() {
    const open = CSS.supports("selector(:open)") ? "select:open" : "select:focus";
    return this.#scroller.querySelector(`${open}, :popover-open`) !== null;
  }

  toEnd() {
    this.#following = true;
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
  }

  reveal(ts) {
    const node = [...this.#scroller.querySelectorAll(".message")].find(
      (message) => message.dataset.ts === ts,
    );
    if (!node) return;
    this.#following = false;
    this.#scroller.querySelector(".linked")?.classList.remove("linked");
    node.classList.add("linked");
    node.scrollIntoView({ block: "start" });
  }

  // Each item is a message, or `{rule}` for a labelled line between messages.
  show(items) {
    sync(
      this.#scroller.firstElementChild,
      items,
      (item) => item.rule ?? `${session.state.me} ${item.ts}`,
      (item) => (item.rule ? el("div.rule", {}, el("span", {}, item.rule)) : frame(item, this.#openThread)),
      (node, item) => item.rule || fill(node, item, this.#openThread),
    );
  }
}
