// The small things that both mrkdwn and rich text can hold: emoji, mentions and dates.

import { el, link } from "./dom.js";
import { session } from "./session.js";

const EMOJI = new Map(
  Object.entries({
    red_circle: "🔴",
    large_orange_circle: "🟠",
    large_yellow_circle: "🟡",
    large_green_circle: "🟢",
    large_blue_circle: "🔵",
    white_circle: "⚪",
    white_check_mark: "✅",
    hourglass_flowing_sand: "⏳",
    warning: "⚠️",
    no_entry_sign: "🚫",
    x: "❌",
    mag: "🔍",
    zzz: "💤",
    bell: "🔔",
    robot_face: "🤖",
    sunrise: "🌅",
    package: "📦",
    leftwards_arrow_with_hook: "↩️",
    lock: "🔒",
    rotating_light: "🚨",
    information_source: "ℹ️",
  }),
);

export const emoji = (name) => EMOJI.get(name) ?? `:${name}:`;

export const withEmoji = (text) => text.replace(/:([a-z0-9_+-]+):/g, (_, name) => emoji(name));

export const broadcast = (range) => el("span.mention.me", {}, `@${range}`);

export function group(id) {
  const found = session.state.groups[id];
  return el(found?.mine ? "span.mention.me" : "span.mention", {}, `@${found?.handle ?? "unknown group"}`);
}

export function user(id) {
  const name = session.state.users[id] ?? "unknown user";
  return el(id === session.state.me ? "span.mention.me" : "span.mention", {}, `@${name}`);
}

export function channel(id) {
  const found = session.state.channels.find((candidate) => candidate.id === id);
  return el("span.mention", {}, `#${found?.name ?? "private channel"}`);
}

export const clock = (moment) => moment.toLocaleTimeString("en-US", { hour: "numeric", minute: "2-digit" });

export function nearbyDay(moment) {
  const midnight = (day) => new Date(day).setHours(0, 0, 0, 0);
  const days = Math.round((midnight(moment) - midnight(Date.now())) / 86_400_000);
  return { "-1": "yesterday", 0: "today", 1: "tomorrow" }[days];
}

function ago(moment) {
  const seconds = (moment - Date.now()) / 1000;
  const units = { year: 31_536_000, month: 2_592_000, day: 86_400, hour: 3600, minute: 60 };
  const unit = Object.keys(units).find((name) => Math.abs(seconds) >= units[name]);
  return unit
    ? new Intl.RelativeTimeFormat("en").format(Math.trunc(seconds / units[unit]), unit)
    : "just now";
}

export function date(epoch, format, url, fallback) {
  const moment = new Date(epoch * 1000);
  if (Number.isNaN(moment.getTime())) return fallback ?? format;
  const day = (style) => moment.toLocaleDateString("en-US", { dateStyle: style });
  const parts = {
    date_num: moment.toLocaleDateString("sv"),
    date_slash: moment.toLocaleDateString("en-GB"),
    date: day("long"),
    date_short: day("medium"),
    date_long: day("full"),
    time: clock(moment),
    time_secs: moment.toLocaleTimeString("en-US"),
    ago: ago(moment),
  };
  let understood = true;
  const text = format.replace(/\{(\w+?)(_pretty)?\}/g, (token, name, pretty) => {
    understood &&= Object.hasOwn(parts, name);
    return understood ? (pretty && nearbyDay(moment)) || parts[name] : token;
  });
  const time = el("time", { datetime: moment.toISOString() }, understood ? text : (fallback ?? text));
  return url ? link(url, time) : time;
}
