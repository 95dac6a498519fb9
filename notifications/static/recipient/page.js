// Token and language handling, shared by the inbox page and the settings page.

import { Client, RENEW_TOKEN_MESSAGE, runWithRetry } from "./client.js";

const TOKEN_STORAGE_KEY = "vestnik-token";
const RENEW_TIMEOUT_MS = 10_000;
const language = document.documentElement.lang;
export const getElement = (id) => document.getElementById(id);

// Moves the token from the URL to sessionStorage, so that a copied URL grants no access.
function storeTokenFromUrl() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    sessionStorage.setItem(TOKEN_STORAGE_KEY, token);
    history.replaceState(null, "", location.pathname + location.search);
  }
  return token;
}

storeTokenFromUrl();
// Another link opened in this tab differs only in its fragment, so the browser does not reload.
addEventListener("hashchange", () => storeTokenFromUrl() && location.reload());

// A link token expires with the JWT that issued it. The bell can issue another while the user is signed in.
async function renewToken() {
  const { port1, port2 } = new MessageChannel();
  opener.postMessage(RENEW_TOKEN_MESSAGE, "*", [port2]);
  const { data: token } = await new Promise((resolve) => {
    port1.onmessage = resolve;
    setTimeout(resolve, RENEW_TIMEOUT_MS, {});
  });
  // A different user may have signed in to the opener since this page was opened.
  const getUserId = (linkToken) => linkToken?.split(".")[1];
  const isSameUser = getUserId(token) === getUserId(sessionStorage.getItem(TOKEN_STORAGE_KEY));
  if (token && isSameUser) sessionStorage.setItem(TOKEN_STORAGE_KEY, token);
}

async function getToken(wasRejected) {
  if (wasRejected && opener) await renewToken();
  return encodeURI(sessionStorage.getItem(TOKEN_STORAGE_KEY));
}

const apiUrl = new URL(getElement("page").dataset.api, location.href);
export const client = new Client(apiUrl, language, getToken);

// Shows the section `sectionId`, and hides the other two.
export function showSection(sectionId) {
  for (const id of ["page", "offline", "expired"]) getElement(id).hidden = id !== sectionId;
  document.querySelector("nav").hidden = sectionId === "expired";
}

export function stopIfExpired(error) {
  if (error.status !== 401) return;
  showSection("expired");
  throw error;
}

// `stopIfExpired` throws to stop the page's script, so do not report that error as uncaught.
for (const name of ["error", "unhandledrejection"]) {
  addEventListener(name, (event) => (event.error ?? event.reason)?.status === 401 && event.preventDefault());
}

// Reloads the page in the recipient's language, if that differs from the current one.
export function applyLanguage({ effective_locale: locale }) {
  if (locale !== language) location.replace(`?lang=${locale}`);
}

export async function loadSettings() {
  const settings = await runWithRetry(
    () => client.sendRequest("GET", "settings/"),
    (error) => {
      stopIfExpired(error);
      showSection("offline");
    },
  );
  applyLanguage(settings);
  return settings;
}
