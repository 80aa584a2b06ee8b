// The admin token, which arrives as #token=… and stays with this tab.

// One web server may have several midlanes under different paths, each with a token of its own.
const KEY = `midlane.token ${new URL(".", location.href).pathname}`;

let token = "";
try {
  token = sessionStorage.getItem(KEY) ?? "";
} catch {
  // With storage turned off, the token lasts as long as the page.
}

export function currentToken() {
  return token;
}

/** @param {string} text A token, or a whole link that ends in one. Empty to forget it. */
export function keepToken(text) {
  token = text.trim().replace(/^https?:\/\/\S*#token=/, "");
  try {
    if (token) sessionStorage.setItem(KEY, token);
    else sessionStorage.removeItem(KEY);
  } catch {
    // As above.
  }
}

/** Moves a token out of the address bar, and returns whether there was one. */
export function takeTokenFromAddress() {
  const typed = /^#token=(.*)/.exec(location.hash)?.[1];
  if (typed === undefined) return false;
  history.replaceState(null, "", location.pathname + location.search);
  try {
    keepToken(decodeURIComponent(typed));
  } catch {
    keepToken(typed);
  }
  return true;
}
