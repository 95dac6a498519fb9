// Backs up unsaved input in localStorage, so that it survives a crash or an expired session.
// Each loaded page writes its own item, so no page overwrites the backup of another.
import { readFormState, writeFormState } from "./form_state.js";

const serializeText = ({ title, summary, body }) => JSON.stringify([title, summary, body]);
const createItemKey = (prefix) => `${prefix}:${Date.now()}:${Math.random().toString(36).slice(2)}`;
const writeItem = (key, state) => localStorage.setItem(key, JSON.stringify({ ...state, savedAt: Date.now() }));

export function setUpBackup(form, editor) {
  const prefix = `backup:${form.dataset.user}:${new URL(form.action).pathname}`;
  const ownKey = createItemKey(prefix);
  const isUnsaved = "edited" in form.dataset;
  const storedText = isUnsaved ? null : serializeText(readFormState(form));
  let lock;

  function saveBackup() {
    // The lock is held until the page closes or crashes. Web Locks need HTTPS or localhost.
    lock ??= navigator.locks?.request(ownKey, () => new Promise(() => {}));
    writeItem(ownKey, readFormState(form));
  }

  function restoreBackup(state) {
    const replacedState = readFormState(form);
    // Text that was typed before the restore becomes a backup of its own.
    if (![storedText, serializeText(state)].includes(serializeText(replacedState))) {
      const key = createItemKey(prefix);
      writeItem(key, replacedState);
      showRestorePrompt(key, restoreBackup);
    }
    writeFormState(form, editor, state);
  }

  // A form that the server returned with errors replaces the backup of the page that submitted it.
  const submittedKey = form.elements.backup_key.value;
  const savedKeys = JSON.parse(document.getElementById("saved-backups").textContent);
  form.elements.backup_key.value = ownKey;
  form.addEventListener("input", saveBackup);
  if (isUnsaved) saveBackup();
  for (const key of [submittedKey, ...savedKeys]) localStorage.removeItem(key);

  for (const key of Object.keys(localStorage).sort()) {
    if (!key.startsWith(prefix) || key === ownKey) continue;
    const offerBackup = () => showRestorePrompt(key, restoreBackup);
    // The backup of a page that is still open is offered only when that page releases its lock.
    if (navigator.locks) navigator.locks.request(key, offerBackup);
    else offerBackup();
  }
}

function showRestorePrompt(key, restoreBackup) {
  const state = JSON.parse(localStorage.getItem(key));
  if (!state) return;
  const template = document.getElementById("backup-prompt");
  const prompt = template.content.firstElementChild.cloneNode(true);
  const removeBackup = () => {
    localStorage.removeItem(key);
    prompt.remove();
  };
  prompt.querySelector("[data-title]").textContent = state.title;
  if (state.savedAt) {
    const format = { dateStyle: "medium", timeStyle: "short" };
    prompt.querySelector("time").textContent = new Date(state.savedAt).toLocaleString(document.documentElement.lang, format);
  }
  prompt.querySelector("[data-restore]").addEventListener("click", () => {
    restoreBackup(state);
    removeBackup();
  });
  prompt.querySelector("[data-discard]").addEventListener("click", removeBackup);
  // Another page removes the item when its input is saved, restored or discarded.
  addEventListener("storage", (event) => event.key === key && !event.newValue && prompt.remove());
  template.after(prompt);
}
