// Draws text objects: plain text, and Slack's mrkdwn.

import { el, link } from "./dom.js";
import * as tokens from "./tokens.js";

const STYLES = { "*": "b", _: "i", "~": "s" };
const TOKEN = String.raw`<[^<>\n]+>`;
const styled = (mark) =>
  String.raw`(?<![\p{L}\p{N}])[${mark}](?!\s)(?:${TOKEN}|[^${mark}<\n])+?[${mark}](?![\p{L}\p{N}])`;
const INLINE = new RegExp(`(${["`[^`\\n]+`", TOKEN, ...Object.keys(STYLES).map(styled)].join("|")})`, "u");
const IN_CODE = new RegExp(`(${TOKEN})`);
const QUOTE = /^(?:>|&gt;) ?/gm;

const decode = (text) => text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");

// Splitting on a pattern with one group leaves the matches at the odd positions.
const alternate = (text, pattern, between, matched) =>
  text.split(pattern).map((part, index) => (index % 2 ? matched(part) : between(part)));

function token(source) {
  const [target, ...rest] = decode(source.slice(1, -1)).split("|");
  const label = rest.join("|") || undefined;
  const [kind, ...details] = target.split("^");
  if (target.startsWith("@")) return tokens.user(target.slice(1));
  if (target.startsWith("#")) return tokens.channel(target.slice(1));
  if (kind === "!date") return tokens.date(Number(details[0]), details[1] ?? "", details[2], label);
  if (kind === "!subteam") return tokens.group(details[0]);
  if (/^!(here|channel|everyone)$/.test(target)) return tokens.broadcast(target.slice(1));
  return link(target, label ?? target);
}

const literal = (text) => alternate(text, IN_CODE, decode, token);

function words(text, verbatim) {
  const prose = (part) => tokens.withEmoji(decode(part));
  if (verbatim) return prose(text);
  return alternate(text, /(https?:\/\/\S*[^\s.,;:!?)])/, prose, (url) => link(decode(url), decode(url)));
}

function inline(text, verbatim) {
  const marked = (part) => {
    if (part.startsWith("<")) return token(part);
    if (part.startsWith("`")) return el("code", {}, literal(part.slice(1, -1)));
    return el(STYLES[part[0]], {}, inline(part.slice(1, -1), verbatim));
  };
  return alternate(text, INLINE, (part) => words(part, verbatim), marked);
}

export function mrkdwn(text, verbatim = false) {
  const quote = (part) => el("blockquote", {}, inline(part.replace(QUOTE, "").trimEnd(), verbatim));
  const prose = (part) => alternate(part, /((?:^(?:>|&gt;).*\n?)+)/m, (run) => inline(run, verbatim), quote);
  return alternate(text, /```\n?([\s\S]+?)\n?```\n?/, prose, (code) => el("pre", {}, literal(code)));
}

export const plain = (object) => (object.emoji === false ? object.text : tokens.withEmoji(object.text));

export const textObject = (object) =>
  object.type === "mrkdwn" ? mrkdwn(object.text, object.verbatim) : plain(object);
