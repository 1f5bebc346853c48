// The modal dialog. Views lower in the stack stay in the page, hidden, so going back finds them as left.

import { showErrors, syncBlocks, valuesOf } from "./blocks.js";
import { byId, el, setText, sync } from "./dom.js";
import { plain } from "./mrkdwn.js";
import { act } from "./session.js";

export function wireModal() {
  const submit = byId("modal-submit");
  const close = (everything) => act({ do: "close", everything });
  byId("modal-close").addEventListener("click", () => close(false));
  byId("modal-dismiss").addEventListener("click", () => close(true));
  byId("modal").addEventListener("cancel", (event) => {
    event.preventDefault();
    close(true);
  });
  submit.form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (submit.hidden || submit.hasAttribute("aria-busy")) return;
    const view = byId("modal-views").lastElementChild;
    submit.setAttribute("aria-busy", "true");
    const { errors } = await act({ do: "submit", values: valuesOf(view) });
    submit.removeAttribute("aria-busy");
    showErrors(view, errors ?? {});
  });
}

export function drawModal(stack) {
  const dialog = byId("modal");
  const top = stack.at(-1);
  const refresh = (node, view) => {
    node.hidden = view !== top;
    syncBlocks(node, view.blocks, view.id);
  };
  sync(
    byId("modal-views"),
    stack,
    (view) => view.id,
    () => el("div.blocks"),
    refresh,
  );
  if (!top) return dialog.close();
  setText(byId("modal-title"), plain(top.title));
  setText(byId("modal-close"), top.close ? plain(top.close) : top.submit ? "Cancel" : "Close");
  setText(byId("modal-submit"), top.submit ? plain(top.submit) : "");
  byId("modal-submit").hidden = !top.submit;
  if (dialog.open) return;
  dialog.showModal();
  dialog.querySelector(".blocks [autofocus]")?.focus();
}
