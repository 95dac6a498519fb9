// The script of the settings page. Each change is saved immediately.

import { getElement, client, applyLanguage, loadSettings, showSection, stopIfExpired } from "./page.js";

const form = getElement("settings");
const fields = form.elements;
const checkboxes = new Map();
let settings = await loadSettings();
let requestQueue = Promise.resolve();
let pendingRequestCount = 0;
let toastTimer;
let telegramLink;

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function showToast(text, isError = false) {
  clearTimeout(toastTimer);
  getElement("toast").textContent = text;
  getElement("toast").classList.toggle("error", isError);
  toastTimer = setTimeout(() => getElement("toast").replaceChildren(), isError ? 8000 : 2000);
}

// Runs requests sequentially, so that the last change wins. Renders the stored settings after the last one.
function enqueueRequest(request) {
  pendingRequestCount++;
  requestQueue = requestQueue.then(request).catch((error) => {
    showToast(error.message && error.status ? error.message : getElement("toast").dataset.failed, true);
    stopIfExpired(error);
  });
  requestQueue.then(() => {
    pendingRequestCount--;
    if (!pendingRequestCount) renderSettings();
  });
}

function saveSettings(changes) {
  enqueueRequest(async () => {
    settings = await client.sendRequest("PATCH", "settings/", changes);
    showToast(getElement("toast").dataset.saved);
    applyLanguage(settings);
  });
}

function saveQuietHours() {
  const [start, end] = [fields.quiet_start.value, fields.quiet_end.value];
  if (!fields.quiet.checked) saveSettings({ quiet_start: null, quiet_end: null });
  else if (start && end) saveSettings({ quiet_start: start, quiet_end: end });
  else renderSettings();
}

function buildMatrix() {
  const headings = settings.channels.map(({ name, title }) =>
    createElement("th", { scope: "col" }, title, createElement("small", { id: `note-${name}` })),
  );
  getElement("matrix").createTHead().insertRow().append(createElement("td"), ...headings);
  for (const group of new Set(settings.kinds.map((kind) => kind.group))) {
    const heading = createElement("th", { scope: "rowgroup", colSpan: headings.length + 1 }, group);
    const rows = settings.kinds.filter((kind) => kind.group === group).map(buildKindRow);
    getElement("matrix").createTBody().append(createElement("tr", {}, heading), ...rows);
  }
}

function buildKindRow(kind) {
  const name = createElement("th", { scope: "row" }, kind.title);
  if (kind.critical) name.append(" ", createElement("span", { className: "urgent" }, getElement("matrix").dataset.urgent));
  const cells = settings.channels.map(({ name: channel, title }) => {
    const checkbox = createElement("input", { type: "checkbox" });
    checkbox.setAttribute("aria-label", `${kind.title}: ${title}`);
    checkbox.onchange = () => saveSettings({ choices: [{ kind: kind.name, channel, enabled: checkbox.checked }] });
    checkboxes.set(`${kind.name}/${channel}`, checkbox);
    return createElement("td", {}, createElement("label", {}, checkbox));
  });
  return createElement("tr", {}, name, ...cells);
}

function renderSettings() {
  fields.muted.checked = settings.muted;
  fields.subscribed.checked = settings.subscribed;
  fields.locale.value = settings.locale;
  fields.time_zone.value = settings.time_zone;
  getElement("effective-time-zone").textContent = settings.time_zone ? "" : settings.effective_time_zone;
  fields.quiet.checked = Boolean(settings.quiet_start);
  getElement("quiet-hours").hidden = !settings.quiet_start;
  for (const name of ["quiet_start", "quiet_end"]) {
    if (fields[name] !== document.activeElement) fields[name].value = settings[name] ?? fields[name].defaultValue;
  }
  renderMatrix();
  renderTelegram();
}

function renderMatrix() {
  const { noAddress, notLinked } = getElement("matrix").dataset;
  for (const { name, reachable } of settings.channels) {
    getElement(`note-${name}`).textContent = reachable ? "" : name === "telegram" ? notLinked : noAddress;
  }
  for (const kind of settings.kinds) {
    const needsSubscription = kind.audience === "subscribers" && !settings.subscribed;
    for (const { channel, enabled, locked } of kind.channels) {
      const checkbox = checkboxes.get(`${kind.name}/${channel}`);
      Object.assign(checkbox, { checked: enabled && !needsSubscription, disabled: locked || needsSubscription });
    }
  }
}

function renderTelegram() {
  const row = getElement("telegram");
  const channel = settings.channels.find(({ name }) => name === "telegram");
  const hadFocus = row.contains(document.activeElement);
  if (channel?.reachable || new Date(telegramLink?.expires_at) < Date.now()) telegramLink = undefined;
  const state = channel?.reachable ? "linked" : telegramLink ? "waiting" : "unlinked";
  row.hidden = !channel;
  for (const part of row.querySelectorAll("[data-state]")) part.hidden = part.dataset.state !== state;
  if (telegramLink) row.querySelector("a").href = telegramLink.url;
  if (hadFocus) row.querySelector(".button:not([hidden])").focus();
}

async function reloadSettings() {
  settings = await client.sendRequest("GET", "settings/");
}

for (const name of ["muted", "subscribed"]) fields[name].onchange = () => saveSettings({ [name]: fields[name].checked });
for (const name of ["locale", "time_zone"]) fields[name].onchange = () => saveSettings({ [name]: fields[name].value });
for (const name of ["quiet", "quiet_start", "quiet_end"]) fields[name].onchange = saveQuietHours;
form.onsubmit = (event) => event.preventDefault();

const [connectButton, disconnectButton] = getElement("telegram").querySelectorAll("button");
connectButton.onclick = () => enqueueRequest(async () => (telegramLink = await client.sendRequest("POST", "telegram/")));
disconnectButton.onclick = () => enqueueRequest(() => client.sendRequest("DELETE", "telegram/").then(reloadSettings));
// Poll while a Telegram link is pending, because the user completes it in another app.
setInterval(() => {
  if (telegramLink && !pendingRequestCount && !document.hidden) enqueueRequest(reloadSettings);
}, 2000);
// Another tab may have changed the settings while this one was hidden.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) enqueueRequest(reloadSettings);
});

if (![...fields.time_zone.options].some((option) => option.value === settings.time_zone)) {
  fields.time_zone.add(new Option(settings.time_zone));
}
getElement("subscription").hidden = !settings.kinds.some((kind) => kind.audience === "subscribers");
buildMatrix();
renderSettings();
showSection("page");
