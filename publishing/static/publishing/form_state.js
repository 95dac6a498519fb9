// Reads and writes the article form's values. Each hidden value is set together with its visible part.

// `version` is included, so that restored input cannot silently overwrite a newer edit.
const FIELD_NAMES = "title summary body tags slug note timing publish_at time_zone version revision".split(" ");

const getDestinationInputs = (form) => [...form.querySelectorAll("[name=destinations]")];

// Sets the form's action and the history entry's URL, so that Back and reload keep the creation key.
export function setFormUrl(form, url) {
  form.action = url;
  history.replaceState(null, "", url);
}

// `image` is {id, url}, or null for no cover.
export function setCover(form, image) {
  form.elements.cover.value = image?.id ?? "";
  Object.assign(form.querySelector("#cover img"), image && { src: image.url }, { hidden: !image });
  form.querySelector("#cover [data-remove]").hidden = !image;
}

export function readFormState(form) {
  const coverId = form.elements.cover.value;
  return {
    ...Object.fromEntries(FIELD_NAMES.map((name) => [name, form.elements[name].value])),
    destinations: getDestinationInputs(form).filter((input) => input.checked).map((input) => input.value),
    cover: coverId ? { id: coverId, url: form.querySelector("#cover img").src } : null,
    url: form.action,
  };
}

// A value that `state` lacks is left unchanged.
export function writeFormState(form, editor, state) {
  const values = { ...readFormState(form), ...state };
  editor.commands.setContent(values.body, { emitUpdate: false });
  for (const name of FIELD_NAMES) form.elements[name].value = values[name];
  for (const input of getDestinationInputs(form)) input.checked = values.destinations.includes(input.value);
  document.getElementById("time-zone").textContent = values.time_zone;
  setCover(form, values.cover);
  setFormUrl(form, values.url);
  form.dispatchEvent(new Event("input"));
}
