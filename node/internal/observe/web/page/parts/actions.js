// Buttons that change the cluster. Each asks first.

import { act, explain, locate, user } from "./api.js";
import { code, el, field, find } from "./dom.js";

/**
 * @typedef {object} Action
 * @property {string} label Of the button, and of the one that confirms.
 * @property {string} question
 * @property {string} [subject] The key or the setting that it is about.
 * @property {string} [consequence]
 * @property {Record<string, string|number>} order
 * @property {{label: string, name: string, value: string, type: "text"|"number"}} [input] Adds a field to the order.
 * @property {boolean} [harmful]
 */

const dialog = /** @type {HTMLDialogElement} */ (find("dialog"));
const SHOWN_MS = 6000;
let clearing = 0;

/** @param {Action} action */
export const actionButton = (action) =>
  el("button", { type: "button", class: action.harmful ? "harmful" : "", "data-action": JSON.stringify(action) }, action.label);

/**
 * What a user who has not logged in is told.
 * @param {string} why
 */
export const lockedOut = (why) => [`${why} `, el("a", { href: "login" }, "Log in")];

/** @param {string} message */
function announce(message) {
  find("#done").textContent = message;
  clearTimeout(clearing);
  clearing = setTimeout(() => (find("#done").textContent = ""), SHOWN_MS);
}

/** @param {Action} action @param {() => void} done */
function ask({ label, question, subject, consequence, order, input, harmful }, done) {
  const locked = user.current?.locked, failure = el("p", { class: "failure", role: "alert" });
  const cancel = el("button", { type: "button" }, "Cancel");
  const confirm = /** @type {HTMLButtonElement} */ (el("button", { id: "confirm", class: harmful ? "harmful main" : "main" }, label));
  const form = /** @type {HTMLFormElement} */ (el("form", "", el("h2", { id: "question" }, question), subject && el("p", "", code(subject)),
    locked ? el("p", "", ...lockedOut(locked)) : consequence && el("p", "", consequence),
    !locked && input && field(input.label, { name: input.name, value: input.value, type: input.type, ...(input.type === "number" && { min: "1", required: "" }) }),
    failure, el("div", "buttons", cancel, !locked && confirm)));
  cancel.addEventListener("click", () => dialog.close());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const typed = input && String(new FormData(form).get(input.name));
    confirm.disabled = true;
    try {
      const outcome = await act({ ...order, ...(input && { [input.name]: input.type === "number" ? Number(typed) : String(typed) }), confirmed: true });
      dialog.close();
      announce(outcome.message);
      if (outcome.download) location.assign(locate(outcome.download));
      else done();
    } catch (error) {
      failure.textContent = explain(error);
      confirm.disabled = false;
    }
  });
  dialog.replaceChildren(form);
  dialog.showModal();
}

/**
 * Serves every action's button.
 * @param {() => void} done
 */
export function listenForActions(done) {
  document.addEventListener("click", ({ target }) => {
    const action = target instanceof HTMLElement && target.dataset.action;
    if (action) ask(JSON.parse(action), done);
  });
}
