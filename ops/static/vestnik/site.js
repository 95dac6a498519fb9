"use strict";

// The server formats and parses all times in the time zone that this cookie names.
{
  const timeZone = encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone);
  document.cookie = `time_zone=${timeZone}; path=/; max-age=31536000; samesite=lax`;
}

// Ignore the second submit of a double click. The server would reject it, and that error page would
// replace the response to the first.
{
  const DOUBLE_CLICK_INTERVAL_MS = 1500;
  const submitTimes = new WeakMap();
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (event.defaultPrevented || form.method !== "post" || event.submitter?.formTarget) return;
    if (event.timeStamp - submitTimes.get(form) < DOUBLE_CLICK_INTERVAL_MS) event.preventDefault();
    else submitTimes.set(form, event.timeStamp);
  });
}
