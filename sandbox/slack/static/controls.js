// Draws buttons, menus and inputs. `send(control, option)` reports a use to the app.

import { el, isWebAddress } from "./dom.js";
import { plain, textObject } from "./mrkdwn.js";

let serial = 0;
export const freshId = () => `control-${++serial}`;

function confirmed({ confirm }) {
  if (!confirm) return true;
  return new Promise((resolve) => {
    const answer = (value, text, style) =>
      el(`button.button${style}`, { onclick: () => dialog.close(value) }, plain(text));
    const dialog = el(
      "dialog.confirm",
      { role: "alertdialog", "aria-label": confirm.title.text },
      el("header", {}, el("h2", {}, plain(confirm.title))),
      el("div.text", {}, textObject(confirm.text)),
      el(
        "footer",
        {},
        answer("no", confirm.deny, ""),
        answer("yes", confirm.confirm, `.${confirm.style ?? "primary"}`),
      ),
    );
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
    document.body.append(dialog);
    dialog.showModal();
  });
}

async function use(node, control, send, option, url) {
  if (!(await confirmed(control))) return false;
  if (isWebAddress(url)) window.open(url, "_blank", "noopener");
  node.setAttribute("aria-busy", "true");
  const result = await send(control, option);
  node.removeAttribute("aria-busy");
  return result.ok;
}

function button(control, send) {
  const linked = isWebAddress(control.url) && !control.confirm;
  const attributes = linked
    ? { href: control.url, target: "_blank", rel: "noopener noreferrer" }
    : { type: "button" };
  const node = el(linked ? "a.button" : "button.button", attributes, plain(control.text));
  if (control.style) node.classList.add(control.style);
  if (control.accessibility_label) node.setAttribute("aria-label", control.accessibility_label);
  node.addEventListener("click", () => use(node, control, send, null, linked ? null : control.url));
  return node;
}

function overflow(control, send) {
  const choose = (option) => {
    menu.hidePopover();
    use(opener, control, send, option.value, option.url);
  };
  const items = control.options.map((option) =>
    el("button", { type: "button", role: "menuitem", onclick: () => choose(option) }, plain(option.text)),
  );
  const menu = el("div.menu", { id: freshId(), role: "menu", popover: true }, items);
  const attributes = {
    type: "button",
    "aria-label": "More options",
    "aria-haspopup": "menu",
    popovertarget: menu.id,
  };
  const opener = el("button.button", attributes, "•••");
  menu.addEventListener("beforetoggle", () => {
    const box = opener.getBoundingClientRect();
    const upwards = box.bottom > innerHeight / 2;
    menu.style.left = `${Math.max(8, Math.min(box.left, innerWidth - 248))}px`;
    menu.style.top = upwards ? "auto" : `${box.bottom + 4}px`;
    menu.style.bottom = upwards ? `${innerHeight - box.top + 4}px` : "auto";
  });
  return el("span.overflow", {}, opener, menu);
}

function select(control) {
  const choices = (options) =>
    options.map((option) => el("option", { value: option.value }, plain(option.text)));
  const prompt = control.placeholder ? plain(control.placeholder) : "Select an item";
  const node = el(
    "select.field",
    { "aria-label": prompt },
    el("option", { value: "", hidden: true }, prompt),
    control.option_groups?.map((group) =>
      el("optgroup", { label: plain(group.label) }, choices(group.options)),
    ),
    choices(control.options ?? []),
  );
  return Object.assign(node, { value: control.initial_option?.value ?? "" });
}

// A group of radio buttons or checkboxes, given a `value` like any other field.
function ticks(control, type, initial) {
  const name = freshId();
  const boxes = control.options.map((option) => el("input", { type, name, value: option.value }));
  const rows = control.options.map(({ text, description }, index) =>
    el(
      "label",
      {},
      boxes[index],
      el("span", {}, textObject(text), description && el("small", {}, textObject(description))),
    ),
  );
  const node = el("div.ticks", { role: type === "radio" ? "radiogroup" : "group" }, rows);
  Object.defineProperty(node, "value", {
    get() {
      const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
      return type === "radio" ? (ticked[0] ?? "") : ticked;
    },
    set(value) {
      for (const box of boxes) box.checked = [value].flat().includes(box.value);
    },
  });
  return Object.assign(node, { value: initial });
}

function textInput(control) {
  const attributes = { placeholder: control.placeholder && plain(control.placeholder), autocomplete: "off" };
  const node = control.multiline
    ? el("textarea.field", { ...attributes, rows: 3 })
    : el("input.field", attributes);
  return Object.assign(node, { value: control.initial_value ?? "" });
}

const FIELDS = {
  static_select: select,
  plain_text_input: textInput,
  radio_buttons: (control) => ticks(control, "radio", control.initial_option?.value),
  checkboxes: (control) =>
    ticks(
      control,
      "checkbox",
      control.initial_options?.map((option) => option.value),
    ),
  datepicker: (control) =>
    el("input.field", {
      type: "date",
      value: control.initial_date,
      "aria-label": control.placeholder?.text ?? "Date",
    }),
};

// Without `send`, a field only holds its value until the form is submitted.
export function drawControl(control, send) {
  if (control.type === "button") return button(control, send);
  if (control.type === "overflow") return overflow(control, send);
  const node = FIELDS[control.type](control);
  if (!send) return node;
  let settled = node.value;
  node.addEventListener("change", async () => {
    const accepted = await use(node, control, send, node.value);
    // A menu on a message goes back to its prompt, so that the same choice can be made again.
    const momentary = control.type === "static_select" && !settled && node.closest(".message");
    if (accepted && !momentary) settled = node.value;
    else node.value = settled;
  });
  return node;
}
