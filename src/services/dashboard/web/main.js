// Starts the page, and starts it again whenever the token changes.

import { Console } from "./console.js";
import { byId } from "./dom.js";
import { ignoreStrayClicks } from "./gestures.js";
import { startTheme } from "./theme.js";
import { keepToken, takeTokenFromAddress } from "./token.js";

startTheme();
ignoreStrayClicks();
takeTokenFromAddress();

const page = new Console();
page.connect();

addEventListener("hashchange", () => {
  if (takeTokenFromAddress()) page.connect();
  else page.followAddress();
});
byId("gate").addEventListener("submit", (event) => {
  event.preventDefault();
  keepToken(byId("token", "input").value);
  page.connect();
});
byId("sign-out").addEventListener("click", () => page.signOut());
