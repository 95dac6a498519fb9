// A client for the recipient API. It reads the stream with fetch, because EventSource cannot send headers.

const MAX_RETRY_DELAY_MS = 30_000;
// The server sends keep-alive comments, so a stream that is idle for this long is dead.
const STREAM_IDLE_TIMEOUT_MS = 75_000;

// The message that a page posts to the bell that opened it, to replace an expired link token.
export const RENEW_TOKEN_MESSAGE = "vestnik-renew";

// A response with an error status. The message is the first error in `body`.
export class HttpError extends Error {
  constructor(status, body) {
    super(Object.values(body?.errors ?? {}).flat()[0] ?? body?.detail ?? "");
    this.status = status;
  }
}

// Calls `operation` until it succeeds, with exponential backoff. `onError` may throw to stop retrying.
export async function runWithRetry(operation, onError = () => {}) {
  for (let failureCount = 0; ; failureCount++) {
    try {
      return await operation();
    } catch (error) {
      onError(error);
      await sleepWithJitter(Math.min(1000 * 2 ** failureCount, MAX_RETRY_DELAY_MS));
    }
  }
}

// Sleeps for 50-100% of `maxDelayMs`, so that clients do not all reconnect at once after a restart.
function sleepWithJitter(maxDelayMs) {
  return new Promise((resolve) => setTimeout(resolve, (maxDelayMs * (1 + Math.random())) / 2));
}

export class Client {
  #tokenPromise;
  #wasTokenRejected = false;

  // `getToken(wasRejected)` is called before the first request, and again after each 401 response.
  constructor(baseUrl, language, getToken) {
    Object.assign(this, { baseUrl, language, getToken });
  }

  // Sends `body` as JSON and returns the parsed response. Throws HttpError for an error status.
  async sendRequest(method, path, body) {
    const response = await this.#fetchWithToken(path, {
      method,
      body: body && JSON.stringify(body),
      headers: body && { "Content-Type": "application/json" },
      keepalive: method !== "GET", // A click may both mark an item as read and navigate away.
    });
    return response.status === 204 ? null : response.json();
  }

  // Passes each event after `position` to `handlers[event]`, reconnecting until `signal` aborts.
  async streamEvents(position, handlers, signal) {
    while (!signal.aborted) {
      const response = await runWithRetry(
        () => this.#fetchWithToken("stream/", { headers: { "Last-Event-ID": position }, signal }),
        (error) => {
          signal.throwIfAborted();
          handlers.error(error);
        },
      );
      try {
        for await (const { id, event, data } of readEvents(response)) {
          position = id ?? position;
          if (data) handlers[event]?.(JSON.parse(data));
        }
      } catch {
        // Reconnect after a broken connection, as after one that the server closed.
      }
      await sleepWithJitter(1000);
    }
  }

  async #fetchWithToken(path, options, canRefreshToken = true) {
    const tokenPromise = (this.#tokenPromise ??= Promise.resolve().then(() => this.getToken(this.#wasTokenRejected)));
    const discardToken = () => {
      // A concurrent request may have replaced the token already.
      if (this.#tokenPromise === tokenPromise) this.#tokenPromise = undefined;
    };
    const token = await tokenPromise.catch((error) => {
      discardToken();
      throw error;
    });
    const response = await fetch(new URL(path, this.baseUrl), {
      ...options,
      credentials: "omit",
      headers: { ...options.headers, Authorization: `Bearer ${token}`, "Accept-Language": this.language },
    });
    if (response.ok) return response;
    const error = new HttpError(response.status, await response.json().catch(() => null));
    if (response.status !== 401) throw error;
    discardToken();
    this.#wasTokenRejected = true;
    if (!canRefreshToken) throw error;
    return this.#fetchWithToken(path, options, false);
  }
}

// Yields the fields of each server-sent event in `response`.
async function* readEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let buffer = "";
  for (;;) {
    const idleTimer = setTimeout(() => reader.cancel(), STREAM_IDLE_TIMEOUT_MS);
    const { value, done } = await reader.read().finally(() => clearTimeout(idleTimer));
    if (done) return;
    const blocks = (buffer + value).split("\n\n");
    buffer = blocks.pop();
    for (const block of blocks) {
      yield Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s, 2)));
    }
  }
}
