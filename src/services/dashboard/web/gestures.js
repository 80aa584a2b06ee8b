// The first click of two may change the page. The second must not press what came in its way.

const CONTROLS = "button, label, input, select";

export function ignoreStrayClicks() {
  /** @type {Element | null} What the first click pressed. */
  let aimedAt = null;

  /** @param {MouseEvent} event */
  const screen = (event) => {
    const target = event.target instanceof Element ? event.target : null;
    const control = target && (target.closest("label") ?? target.closest(CONTROLS));
    if (event.detail === 1) aimedAt = control;
    if (event.detail < 2 || !control || control === aimedAt) return;
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener("mousedown", screen, true);
  document.addEventListener("click", screen, true);
}
