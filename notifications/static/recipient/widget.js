// The bell widget, which bell.js loads into a shadow root on the embedding site.

import { Client, RENEW_TOKEN_MESSAGE, HttpError, runWithRetry } from "./client.js";
import { Feed, renderCount } from "./feed.js";

const MARGIN_PX = 8;

// Renders the bell in `host`. `options` holds the data attributes of the script tag.
export async function mountWidget(host, options) {
  const root = host.attachShadow({ mode: "open" });
  const language = options.lang || document.documentElement.lang || navigator.language;
  const [markup] = await Promise.all([loadMarkup(language), loadStyles(root)]);
  root.append(document.createRange().createContextualFragment(markup));

  const [widget, bell, panel] = [".widget", ".bell", ".panel"].map((selector) => root.querySelector(selector));
  widget.dataset.theme = options.theme ?? "";
  const client = new Client(new URL(widget.dataset.api, import.meta.url), widget.lang, () => getToken(options));
  const feed = new Feed(root.querySelector(".feed"), client, {
    onCount: (count) => updateBellCount(bell, count),
    onError(error) {
      if (error.status === 401 && options.token) throw error; // A fixed `data-token` cannot be refreshed.
    },
  });

  panel.addEventListener("beforetoggle", () => positionPanel(panel, bell));
  addEventListener("resize", () => positionPanel(panel, bell));
  panel.addEventListener("toggle", ({ newState }) => {
    if (newState !== "open") return;
    feed.refreshTimes();
    updatePageLinks(panel, client).catch(() => {});
  });
  addEventListener("message", async ({ origin, data, ports: [port] }) => {
    if (data !== RENEW_TOKEN_MESSAGE || origin !== client.baseUrl.origin || !host.isConnected) return;
    const link = await client.sendRequest("POST", "link/").catch(() => null);
    port.postMessage(link?.token);
  });
  // The stream stops when the site removes the bell, for example on sign-out.
  const updateStreaming = () => (document.hidden || !host.isConnected ? feed.stopStreaming() : feed.startStreaming());

  await feed.loadInitialState();
  // Hidden tabs close their streams, because a browser limits the connections to one host.
  document.addEventListener("visibilitychange", updateStreaming);
  host.addEventListener("vestnik-moved", updateStreaming);
  updateStreaming();
}

customElements.define(
  "vestnik-bell",
  class extends HTMLElement {
    connectedCallback() {
      this.dispatchEvent(new Event("vestnik-moved"));
    }

    disconnectedCallback() {
      this.connectedCallback();
    }
  },
);

async function getToken({ token, tokenUrl, tokenFunction }) {
  if (tokenFunction) return window[tokenFunction]();
  if (!tokenUrl) return token;
  const response = await fetch(tokenUrl, { cache: "no-store" });
  if (!response.ok) throw new HttpError(response.status);
  return (await response.json()).token;
}

function loadMarkup(language) {
  const url = new URL(`/inbox/bell/?lang=${encodeURIComponent(language)}`, import.meta.url);
  return runWithRetry(async () => {
    const response = await fetch(url, { credentials: "omit" });
    if (!response.ok) throw new HttpError(response.status);
    return response.text();
  });
}

function loadStyles(root) {
  const loadStylesheet = (name) =>
    new Promise((onload) => {
      const href = new URL(name, import.meta.url);
      root.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href, onload }));
    });
  return Promise.all(["feed.css", "widget.css"].map(loadStylesheet));
}

function updateBellCount(bell, count) {
  const badge = bell.querySelector(".count");
  renderCount(badge, count);
  const text = count ? bell.dataset.labelUnread.replace("{count}", badge.textContent) : bell.dataset.label;
  bell.setAttribute("aria-label", text);
}

// Positions `panel` inside the viewport: below `bell`, or above it if there is more space there.
function positionPanel(panel, bell) {
  const { top, bottom, right } = bell.getBoundingClientRect();
  const { clientWidth } = document.documentElement;
  const width = Math.min(400, clientWidth - 2 * MARGIN_PX);
  const isBelow = innerHeight - bottom >= top;
  Object.assign(panel.style, {
    width: `${width}px`,
    left: `${Math.max(MARGIN_PX, Math.min(right, clientWidth - MARGIN_PX) - width)}px`,
    top: isBelow ? `${bottom + MARGIN_PX}px` : "auto",
    bottom: isBelow ? "auto" : `${innerHeight - top + MARGIN_PX}px`,
    maxHeight: `${Math.min(600, (isBelow ? innerHeight - bottom : top) - 2 * MARGIN_PX)}px`,
  });
}

async function updatePageLinks(panel, client) {
  const links = await client.sendRequest("POST", "link/");
  for (const anchor of panel.querySelectorAll("[data-link]")) anchor.href = links[anchor.dataset.link];
}
