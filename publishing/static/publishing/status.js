// Polls the article's status and replaces the [data-live] elements. The form is never modified.
const ACTIVE_POLL_INTERVAL_MS = 1000;
const IDLE_POLL_INTERVAL_MS = 3000;

const getStatusElement = () => document.getElementById("status");
const shownVersion = document.getElementById("stage").dataset.version;
const htmlById = new Map(
  [...document.querySelectorAll("[data-live]")].map((element) => [element.id, element.outerHTML]),
);

// Replaces the element with the same ID if its HTML has changed. Open <details> stay open.
function replaceElement(element) {
  if (htmlById.get(element.id) === element.outerHTML) return;
  htmlById.set(element.id, element.outerHTML);
  const oldElement = document.getElementById(element.id);
  const openIds = [...oldElement.querySelectorAll("details[open]")].map((details) => details.id);
  for (const details of element.querySelectorAll("details")) details.open = openIds.includes(details.id);
  oldElement.replaceWith(element);
  document.dispatchEvent(new Event("card-updated"));
}

async function refreshStatus() {
  const response = await fetch(getStatusElement().dataset.url, { redirect: "error" });
  if (response.status === 404) document.getElementById("deleted-notice").hidden = false;
  if (!response.ok) return;
  const fragment = new DOMParser().parseFromString(await response.text(), "text/html");
  const stage = fragment.getElementById("stage");
  const isChanged = stage.dataset.version !== shownVersion;
  document.getElementById("changed-notice").hidden = !isChanged;
  // The header describes the text on this page, so it does not follow another version.
  if (isChanged || !htmlById.has(stage.id)) stage.remove();
  fragment.querySelectorAll("[data-live]").forEach(replaceElement);
}

while (true) {
  const isActive = "inMotion" in getStatusElement().dataset;
  const delay = isActive ? ACTIVE_POLL_INTERVAL_MS : IDLE_POLL_INTERVAL_MS;
  await new Promise((resolve) => setTimeout(resolve, delay));
  // After a failed request, the card is unchanged until the next poll.
  if (!document.hidden) await refreshStatus().catch(() => {});
}
