// The switch between the system's colours, light and dark.

import { byId } from "./dom.js";

const KEY = "midlane.theme";
const THEMES = ["auto", "light", "dark"];

export function startTheme() {
  const button = byId("theme", "button");
  let index = 0;

  function apply() {
    document.documentElement.dataset.theme = THEMES[index];
    button.textContent = `Theme: ${THEMES[index]}`;
  }

  try {
    index = Math.max(0, THEMES.indexOf(localStorage.getItem(KEY) ?? ""));
    button.addEventListener("click", () =>
      localStorage.setItem(KEY, THEMES[(index + 1) % THEMES.length]));
  } catch {
    // With storage turned off, the choice lasts as long as the page.
  }
  button.addEventListener("click", () => {
    index = (index + 1) % THEMES.length;
    apply();
  });
  apply();
}
