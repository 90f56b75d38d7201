// Keeps the parts of the page that are marked `data-live` up to date. None of them holds a form
// field, so nothing that a person is typing is ever replaced.

const PAUSE_MS = 2000;
const PATIENCE_MS = 15000;

/** @param {string} message What is wrong, or nothing if all is well. */
function report(message) {
  const notice = document.getElementById("connection");
  if (notice && notice.textContent !== message) {
    notice.textContent = message;
  }
}

/** @param {Document} fresh */
function update(fresh) {
  const focused = document.activeElement;
  for (const part of document.querySelectorAll("[data-live]")) {
    const newer = fresh.getElementById(part.id);
    if (newer && newer.innerHTML !== part.innerHTML) {
      part.replaceChildren(...newer.childNodes);
    }
  }
  if (focused?.id && !focused.isConnected) {
    document.getElementById(focused.id)?.focus({ preventScroll: true });
  }
  // The reason may be far above the buttons, out of sight.
  report(fresh.querySelector("[data-closed] p")?.textContent ?? "");
}

/** @returns {Promise<void>} */
async function refresh() {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch(location.href, { redirect: "manual", signal });
  if (response.ok) {
    update(new DOMParser().parseFromString(await response.text(), "text/html"));
  } else if (response.type === "opaqueredirect" || [401, 403].includes(response.status)) {
    document.getElementById("requests")?.replaceChildren();
    report("You are no longer signed in. Reload the page to sign in.");
  } else {
    throw new Error(response.statusText);
  }
}

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  if (!document.hidden) {
    await refresh().catch(() => report("This page may be out of date. Trying again…"));
  }
}

export {};
