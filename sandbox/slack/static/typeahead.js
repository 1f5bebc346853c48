// An external select: a box to type in, and the options that the app offers for what was typed.

import { el } from "./dom.js";
import { plain } from "./mrkdwn.js";
import { act } from "./session.js";

const PAUSE_MILLISECONDS = 150;

export function typeAhead(control, blockId) {
  const placeholder = control.placeholder && plain(control.placeholder);
  const box = el("input.field", { role: "combobox", autocomplete: "off", placeholder });
  const list = el("div.offers", { role: "listbox", "aria-label": "Matches", hidden: true });
  const node = el("div.type-ahead", {}, box, list);
  let offered = [];
  let active = 0;
  let turn = 0;

  function show(options, at = 0, otherwise = "") {
    [offered, active] = [options, at];
    const row = (option, index) =>
      el(
        "div",
        { role: "option", "aria-selected": String(index === at), onclick: () => choose(option) },
        plain(option.text),
        option.description && el("small", {}, plain(option.description)),
      );
    list.replaceChildren(...(options.length ? options.map(row) : [el("p.hint", {}, otherwise)]));
    list.hidden = !options.length && !otherwise;
    box.setAttribute("aria-expanded", String(!list.hidden));
    list.children[at].scrollIntoView({ block: "nearest" });
  }

  function choose(option) {
    turn++;
    node.value = option?.value ?? "";
    box.value = option ? plain(option.text) : "";
    show([]);
  }

  box.addEventListener("input", async () => {
    const mine = ++turn;
    node.value = "";
    if (box.value.length < (control.min_query_length ?? 3)) return show([]);
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
    if (mine !== turn) return;
    const { ok, options } = await act({ do: "suggest", block_id: blockId, text: box.value });
    // Answers can overtake one another.
    if (mine === turn) show(options ?? [], 0, ok ? "No results" : "");
  });
  box.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: offered.length - 1 }[event.key];
    if (!offered.length) return;
    if (step !== undefined) show(offered, (active + step) % offered.length);
    else if (event.key === "Enter") choose(offered[active]);
    else if (event.key === "Escape") show([]);
    else return;
    event.preventDefault();
  });
  choose(control.initial_option);
  return Object.assign(node, { box });
}
