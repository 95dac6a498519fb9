// The script of the inbox page.

import { Feed, renderCount } from "./feed.js";
import { getElement, client, loadSettings, showSection, stopIfExpired } from "./page.js";

const baseTitle = document.title;
const feed = new Feed(document.querySelector(".feed"), client, {
  onError(error) {
    stopIfExpired(error);
    showSection("page"); // The feed displays the error itself, even before its first load.
  },
  onCount(count) {
    renderCount(getElement("count"), count);
    document.title = count ? `(${getElement("count").textContent}) ${baseTitle}` : baseTitle;
  },
});

await loadSettings();
await feed.loadInitialState();
showSection("page");
feed.startStreaming();
setInterval(() => feed.refreshTimes(), 60_000);
