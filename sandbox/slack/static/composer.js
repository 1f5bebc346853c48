// The box people type in, with completion of @names and the slash command.

import { el } from "./dom.js";
import { act, session } from "./session.js";

export class Composer {
  #box = el("textarea", { rows: 1 });
  #suggestions = el("div.suggestions", { role: "listbox", "aria-label": "Suggestions", hidden: true });
  #drafts = new Map();
  #place = {};
  #matches = [];
  #chosen = 0;

  constructor(form, onSend) {
    form.append(this.#suggestions, this.#box, el("button.send", { "aria-label": "Send" }, "➤"));
    this.#box.addEventListener("input", () => this.#suggest());
    this.#box.addEventListener("blur", () => this.#offer([]));
    this.#box.addEventListener("keydown", (event) => this.#press(event, form));
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      const text = this.#box.value.trim();
      if (!text) return;
      const place = this.#place;
      this.#box.value = "";
      this.#offer([]);
      onSend();
      const { ok } = await act({ do: "type", text, ...place });
      // A failed command leaves no trace in the channel, so its text is handed back.
      if (!ok && text.startsWith("/") && place === this.#place && !this.#box.value) this.#box.value = text;
    });
  }

  // Each conversation and thread keeps its own draft.
  moveTo(place, label) {
    const [from, to] = [this.#place, place].map((spot) => JSON.stringify(spot));
    if (from === to) return;
    this.#drafts.set(from, this.#box.value);
    this.#place = place;
    this.#box.value = this.#drafts.get(to) ?? "";
    this.#box.placeholder = label;
    this.#box.setAttribute("aria-label", label);
  }

  #word() {
    return this.#box.value.slice(0, this.#box.selectionStart).match(/(?<!\S)@\S*$|^\/\S*$/)?.[0] ?? "";
  }

  #suggest() {
    const { users, bot, command } = session.state;
    const names = new Set([users[bot], ...Object.values(users)].map((name) => `@${name}`));
    const word = this.#word().toLowerCase();
    const fits = (candidate) => candidate.toLowerCase().startsWith(word) && candidate.length > word.length;
    this.#offer(word ? [...names, command].filter(fits) : []);
  }

  #offer(matches, chosen = 0) {
    this.#matches = matches;
    this.#chosen = chosen;
    const option = (match, index) => {
      const onmousedown = (event) => {
        event.preventDefault();
        this.#complete(match);
      };
      return el("div", { role: "option", "aria-selected": String(index === chosen), onmousedown }, match);
    };
    this.#suggestions.replaceChildren(...matches.map(option));
    this.#suggestions.hidden = !matches.length;
  }

  #complete(match) {
    const end = this.#box.selectionStart;
    this.#box.setRangeText(`${match} `, end - this.#word().length, end, "end");
    this.#offer([]);
  }

  #press(event, form) {
    if (event.isComposing || event.shiftKey) return;
    const count = this.#matches.length;
    const step = { ArrowDown: 1, ArrowUp: count - 1 }[event.key];
    if (count && step !== undefined) this.#offer(this.#matches, (this.#chosen + step) % count);
    else if (count && ["Enter", "Tab"].includes(event.key)) this.#complete(this.#matches[this.#chosen]);
    else if (count && event.key === "Escape") this.#offer([]);
    else if (event.key === "Enter") form.requestSubmit();
    else return;
    event.preventDefault();
  }
}
