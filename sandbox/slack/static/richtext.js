// Draws a rich_text block. Its text is literal: no markup or entity in it means anything.

import { el, link } from "./dom.js";
import * as tokens from "./tokens.js";

const STYLES = { code: "code", bold: "b", italic: "i", strike: "s", underline: "u" };
const MARKERS = { bullet: ["disc", "circle", "square"], ordered: ["decimal", "lower-alpha", "lower-roman"] };
const CONTENT = {
  text: (span) => span.text,
  link: (span) => span.text ?? span.url,
  emoji: (span) => tokens.emoji(span.name),
  user: (span) => tokens.user(span.user_id),
  usergroup: (span) => tokens.group(span.usergroup_id),
  channel: (span) => tokens.channel(span.channel_id),
  broadcast: (span) => tokens.broadcast(span.range),
  date: (span) => tokens.date(span.timestamp, span.format, span.url, span.fallback),
};

function drawSpan(span) {
  let node = CONTENT[span.type](span);
  for (const [style, tag] of Object.entries(STYLES)) if (span.style?.[style]) node = el(tag, {}, node);
  return span.type === "link" ? link(span.url, node) : node;
}

const spans = (part) => part.elements.map(drawSpan);

function list(part) {
  const items = part.elements.map((item) => el("li", {}, spans(item)));
  const node =
    part.style === "ordered" ? el("ol", { start: (part.offset ?? 0) + 1 }, items) : el("ul", {}, items);
  const indent = part.indent ?? 0;
  node.style.marginLeft = `${indent * 24}px`;
  node.style.listStyleType = MARKERS[part.style][indent % 3];
  return part.border ? el("blockquote", {}, node) : node;
}

const PARTS = {
  rich_text_section: (part) => el("div", {}, spans(part)),
  rich_text_list: list,
  rich_text_quote: (part) => el("blockquote", {}, spans(part)),
  rich_text_preformatted: (part) => el("pre", {}, spans(part)),
};

export const richText = (block) =>
  el(
    "div.text",
    {},
    block.elements.map((part) => PARTS[part.type](part)),
  );
