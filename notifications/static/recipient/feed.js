// The live list of notifications, shared by the inbox page and the bell.

import { runWithRetry } from "./client.js";

const PAGE_SIZE = 20;
const MINUTE_MS = 60_000;

export function renderCount(badge, count) {
  badge.hidden = !count;
  badge.textContent = count > 99 ? "99+" : count;
}

export class Feed {
  #rows = new Map(); // Maps a position to its list item.
  #newestPosition = 0;
  #cursor;
  #unread = { count: 0, position: -1, positions: [] };
  #streamController;

  // `onCount` receives each unread count. `onError` may throw to stop the feed.
  constructor(root, client, { onCount, onError = () => {} }) {
    Object.assign(this, { root, client, onCount, onError });
    this.#getPart("read-all").onclick = () => this.#runAction(() => this.#markAllRead());
    this.#getPart("more").onclick = () => this.#runAction(() => this.#loadOlderItems());
  }

  // Loads the first page and the unread count, retrying until it succeeds.
  async loadInitialState() {
    await runWithRetry(
      async () => {
        await this.#loadPage();
        this.#showUnread(await this.client.sendRequest("GET", "unread/"));
      },
      (error) => this.#handleError(error),
    );
  }

  // Streams from the newest rendered position, so no item is lost between loading and streaming.
  startStreaming() {
    this.stopStreaming();
    this.#streamController = new AbortController();
    const handlers = {
      notification: (item) => this.#prependItem(item),
      unread: (unread) => this.#showUnread(unread),
      error: (error) => this.#handleError(error),
    };
    this.client.streamEvents(this.#newestPosition, handlers, this.#streamController.signal).catch(() => {});
  }

  stopStreaming() {
    this.#streamController?.abort();
  }

  refreshTimes() {
    for (const time of this.root.querySelectorAll("time")) renderTime(time, this.client.language);
  }

  #getPart(name) {
    return this.root.querySelector(`[data-part="${name}"]`);
  }

  #showStatus(status) {
    this.#getPart("status").textContent = status ? this.root.dataset[status] : "";
  }

  #handleError(error) {
    this.#showStatus(error.status === 401 ? "expired" : "offline");
    this.onError(error);
  }

  async #runAction(action) {
    try {
      await action();
    } catch {
      this.#showStatus("failed");
    }
  }

  async #loadPage() {
    const cursor = this.#cursor ? `&cursor=${this.#cursor}` : "";
    const { results, next } = await this.client.sendRequest("GET", `?limit=${PAGE_SIZE}${cursor}`);
    const rows = results.filter((item) => !this.#rows.has(item.position)).map((item) => this.#renderRow(item));
    this.#getPart("items").append(...rows);
    this.#cursor = results.at(-1)?.position ?? this.#cursor;
    this.#getPart("more").hidden = !next;
    this.#getPart("empty").hidden = this.#rows.size > 0;
    return rows;
  }

  async #loadOlderItems() {
    (await this.#loadPage())[0]?.focus();
  }

  #prependItem(item) {
    this.#rows.get(item.position)?.remove();
    this.#getPart("items").prepend(this.#renderRow(item));
    this.#getPart("empty").hidden = true;
    this.#getPart("live-region").textContent = item.title;
  }

  #renderRow(item) {
    const row = this.root.querySelector("template").content.firstElementChild.cloneNode(true);
    const [title, time] = [row.querySelector("a"), row.querySelector("time")];
    const markRead = () => {
      if (row.classList.contains("unread")) this.#runAction(() => this.#markRead(item, row));
    };
    row.classList.toggle("unread", !item.read_at);
    title.textContent = item.title;
    if (item.deep_link) title.href = item.deep_link;
    title.onclick = title.onauxclick = markRead;
    row.querySelector(".item-body").textContent = item.body;
    row.querySelector(".urgent").hidden = item.urgency !== "critical";
    row.querySelector("button").onclick = () => {
      row.focus();
      markRead();
    };
    time.dateTime = item.occurred_at;
    renderTime(time, this.client.language);
    this.#rows.set(item.position, row);
    this.#newestPosition = Math.max(this.#newestPosition, item.position);
    return row;
  }

  async #markRead(item, row) {
    this.#showUnreadIfCurrent(await this.client.sendRequest("POST", `${item.id}/read/`));
    row.classList.remove("unread");
  }

  async #markAllRead() {
    this.root.querySelector("h1").focus(); // The focused button is about to be hidden.
    this.#showUnreadIfCurrent(await this.client.sendRequest("POST", "read_all/", { up_to: this.#newestPosition }));
  }

  // Ignores `unread`, from a response, if the stream has already delivered a newer summary.
  #showUnreadIfCurrent(unread) {
    const displayed = this.#unread;
    const isCurrent =
      unread.position === displayed.position ? unread.count <= displayed.count : unread.position > displayed.position;
    if (isCurrent) this.#showUnread(unread);
  }

  #showUnread(unread) {
    const { count, position: lastPosition, positions } = (this.#unread = unread);
    // `positions` may be truncated, and then says nothing about items older than its last.
    const firstListedPosition = positions.length < count ? positions.at(-1) : 0;
    for (const [position, row] of this.#rows) {
      const isCovered = firstListedPosition <= position && position <= lastPosition;
      if (isCovered && !positions.includes(position)) row.classList.remove("unread");
    }
    this.#getPart("read-all").hidden = !count;
    this.#showStatus("");
    this.onCount(count);
  }
}

// Shows the time of `element` as relative if it is within the last day, and otherwise as absolute.
function renderTime(element, language) {
  const timestamp = new Date(element.dateTime);
  const minutes = Math.floor((Date.now() - timestamp) / MINUTE_MS);
  const relative = new Intl.RelativeTimeFormat(language, { numeric: "auto" });
  element.title = timestamp.toLocaleString(language, { dateStyle: "medium", timeStyle: "short" });
  if (Math.abs(minutes + 0.5) < 1) element.textContent = relative.format(0, "second");
  else if (minutes < 0 || minutes >= 24 * 60) element.textContent = element.title;
  else if (minutes < 60) element.textContent = relative.format(-minutes, "minute");
  else element.textContent = relative.format(-Math.floor(minutes / 60), "hour");
}
