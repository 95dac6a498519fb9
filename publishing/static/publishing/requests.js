// Background requests of the article form, and the messages that report them.

const TIMEOUT_MILLISECONDS = { text: 30_000, file: 600_000 };

// Posts `values` with the CSRF token of `form`, and resolves with the JSON response.
export async function postForm(form, url, values) {
  const body = new FormData();
  for (const [name, value] of Object.entries(values)) body.set(name, value);
  body.set("csrfmiddlewaretoken", form.elements.csrfmiddlewaretoken.value);
  const hasFile = Object.values(values).some((value) => value instanceof Blob);
  const signal = AbortSignal.timeout(TIMEOUT_MILLISECONDS[hasFile ? "file" : "text"]);
  return (await fetch(url, { method: "POST", body, signal })).json();
}

// Shows `text` until the returned element is removed. Meanwhile, form.js blocks submission.
export function showProgress(field, text) {
  return showMessage(field, "tone-info uploading", "status", [text]);
}

export function showAlert(field, classes, lines) {
  showMessage(field, classes, "alert", lines).scrollIntoView({ block: "nearest" });
}

function showMessage(field, classes, role, lines) {
  const message = document.createElement("p");
  Object.assign(message, { className: `notice ${classes}`, role, innerText: lines.join("\n") });
  field.querySelector("label").after(message);
  return message;
}
