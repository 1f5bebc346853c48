// Draws a list of blocks into a container, redrawing only those that changed.

import { drawControl, freshId } from "./controls.js";
import { el, link, sync } from "./dom.js";
import { plain, textObject } from "./mrkdwn.js";
import { richText } from "./richtext.js";
import { act } from "./session.js";
import { typeAhead } from "./typeahead.js";

function picture({ slack_file: file, image_url: remote, alt_text: alt }) {
  // The page fetches nothing from the network, so a remote image is shown as its description.
  if (!file) return el("span.remote-image", {}, link(remote, alt));
  return el("img", { src: file.id ? `/files/${file.id}/image` : new URL(file.url).pathname, alt });
}

function section(block, send) {
  const { text, fields, accessory } = block;
  const body = el(
    "div.section-body",
    {},
    text && el("div.text", {}, textObject(text)),
    fields &&
      el(
        "div.fields",
        {},
        fields.map((field) => el("div.text", {}, textObject(field))),
      ),
  );
  const beside =
    accessory && (accessory.type === "image" ? picture(accessory) : drawControl(accessory, send));
  return el("div.section", {}, body, beside && el("div.accessory", {}, beside));
}

function input(block, send) {
  const field =
    block.element.type === "external_select"
      ? typeAhead(block.element, block.block_id)
      : drawControl(block.element, block.dispatch_action && send);
  const box = field.box ?? field;
  const label = el("label", { id: freshId(), for: (box.id = freshId()) }, plain(block.label));
  const error = el("p.error", { id: freshId(), role: "alert", hidden: true });
  box.removeAttribute("aria-label");
  box.setAttribute("aria-labelledby", label.id);
  box.setAttribute("aria-describedby", error.id);
  box.toggleAttribute("autofocus", Boolean(block.element.focus_on_load));
  const node = el(
    "div.input",
    { oninput: () => showError(node, "") },
    el("div", {}, label, block.optional && el("span.hint", {}, " (optional)")),
    field,
    error,
    block.hint && el("p.hint", {}, plain(block.hint)),
  );
  return Object.assign(node, { field, error });
}

function table({ rows }) {
  const content = (cell) => (cell.type === "rich_text" ? richText(cell) : (cell.text ?? String(cell.value)));
  const row = (cells, index) =>
    el(
      "tr",
      {},
      cells.map((cell) => el(index ? "td" : "th", {}, content(cell))),
    );
  return el("div.table", {}, el("table", {}, rows.map(row)));
}

const BLOCKS = {
  header: (block) => el("h3.header", {}, plain(block.text)),
  divider: () => el("hr"),
  section,
  context: ({ elements }) =>
    el(
      "div.context",
      {},
      elements.map((item) => (item.type === "image" ? picture(item) : el("span.text", {}, textObject(item)))),
    ),
  actions: ({ elements }, send) =>
    el(
      "div.actions",
      {},
      elements.map((control) => drawControl(control, send)),
    ),
  image: (block) => el("figure", {}, block.title && el("figcaption", {}, plain(block.title)), picture(block)),
  rich_text: richText,
  markdown: (block) => el("div.text", {}, block.text),
  table,
  input,
};

const inputsOf = (container) => [...container.children].filter((node) => node.field);

export const valuesOf = (container) =>
  Object.fromEntries(inputsOf(container).map((node) => [node.dataset.blockId, node.field.value]));

function showError(node, message) {
  node.error.textContent = message;
  node.error.hidden = !message;
  (node.field.box ?? node.field).setAttribute("aria-invalid", String(Boolean(message)));
}

export function showErrors(container, errors) {
  const messages = new Map(Object.entries(errors));
  for (const node of inputsOf(container)) showError(node, messages.get(node.dataset.blockId) ?? "");
  container.querySelector("[aria-invalid=true]")?.closest(".input").scrollIntoView({ block: "nearest" });
}

// As in Slack, an input keeps what was typed for as long as its ids stay the same. Other blocks get
// a new block_id with most updates, which alone is no reason to redraw them.
const identity = (block) => JSON.stringify(block.type === "input" ? block : { ...block, block_id: null });
const slot = ({ block_id: id, element }) => JSON.stringify([id, element?.action_id, element?.type]);

// `surface` is the ts of the message, or the id of the view, that holds the blocks.
export function syncBlocks(container, blocks, surface) {
  const typed = new Map(inputsOf(container).map((node) => [node.dataset.slot, node.field.value]));
  const build = (block) => {
    const send = (control, option) =>
      act({
        do: "click",
        on: surface,
        block_id: node.dataset.blockId,
        action_id: control.action_id,
        value: control.value,
        option,
        values: valuesOf(container),
      });
    const node = BLOCKS[block.type](block, send);
    if (node.field) node.dataset.slot = slot(block);
    if (typed.has(slot(block))) node.field.value = typed.get(slot(block));
    return node;
  };
  sync(container, blocks, identity, build, (node, block) => (node.dataset.blockId = block.block_id ?? ""));
}
