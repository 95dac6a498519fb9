"use strict";

// The server renders the preview with the engine that renders notifications, so they cannot differ.
{
  const DEBOUNCE_MS = 250;
  const form = document.getElementById("template-editor");
  const renderedHtml = {};
  let lastFocusedField = form.elements.in_app;
  let debounceTimer;
  let abortController;

  async function refreshPreview() {
    abortController?.abort();
    abortController = new AbortController();
    const { signal } = abortController;
    const errorMessage = document.getElementById("preview-failed");
    try {
      const response = await fetch(form.dataset.preview, { method: "POST", body: new FormData(form), signal });
      for (const [part, html] of Object.entries(await response.json())) {
        if (renderedHtml[part] === html) continue;
        renderedHtml[part] = html;
        document.getElementById(`preview-${part}`).innerHTML = html;
      }
      errorMessage.hidden = true;
    } catch {
      if (!signal.aborted) errorMessage.hidden = false;
    }
  }

  form.addEventListener("input", () => {
    clearTimeout(debounceTimer);
    debounceTimer = setTimeout(refreshPreview, DEBOUNCE_MS);
  });

  form.addEventListener("focusin", ({ target }) => {
    if (target.matches("textarea, [type=text]")) lastFocusedField = target;
  });

  // A click on a variable inserts it at the cursor.
  form.addEventListener("click", ({ target }) => {
    if (!target.matches(".variable")) return;
    const { selectionStart, selectionEnd } = lastFocusedField;
    lastFocusedField.setRangeText(target.textContent, selectionStart, selectionEnd, "end");
    lastFocusedField.focus();
    refreshPreview();
  });
}
