// Reviewing from the keyboard. A key decides only on a finding that is in view.
const DECIDING_KEYS = { r: "right", w: "wrong", t: "true", f: "false" };
const reviewBar = $(".reviewing");
const measureBar = () => document.body.style.setProperty("--reviewing", `${reviewBar.offsetHeight}px`);
new ResizeObserver(measureBar).observe(reviewBar);

const focusedFinding = () => document.activeElement.closest(".finding");

function isInView(element) {
  const cover = (element.closest("#rows") ? reviewBar : $(".bar")).getBoundingClientRect().bottom;
  const { top, bottom } = $(".decide", element).getBoundingClientRect();
  return top >= cover && bottom <= innerHeight;
}

function focusOn(finding) {
  if (finding.row) showRow(finding.row);
  const element = $$(".finding").find((element) => findingAt(element) === finding);
  unfold(element);
  measureBar();
  const row = element.closest(".row");
  // Of a row that is taller than the window, only the finding can be kept in view.
  if (row && (row.offsetHeight < innerHeight - reviewBar.getBoundingClientRect().bottom || finding.type === "sample")) {
    row.scrollIntoView({ block: "nearest" });
  }
  element.scrollIntoView({ block: "nearest" });
  element.focus({ preventScroll: true });
}

// Moves through the captions' findings, across pages. With none in focus and in view, it starts at the
// first that the reader has not scrolled past.
function moveFocus(step) {
  const listed = matches.flatMap((row) => row.findings);
  const focused = focusedFinding();
  if (focused?.closest("#rows") && isInView(focused)) {
    const current = findingAt(focused);
    return focusOn(listed[listed.indexOf(current) + step] ?? current);
  }
  const shown = $$("#rows .finding");
  const first = shown.find((element) => element.getBoundingClientRect().top >= reviewBar.getBoundingClientRect().bottom) ?? shown.at(-1);
  if (listed.length) focusOn(first ? findingAt(first) : listed[0]);
}

function decideFocused(decision) {
  const focused = focusedFinding();
  if (!focused) return;
  const finding = findingAt(focused);
  if (!isInView(focused)) return focusOn(finding);
  if (!inWordsOf(finding, decision)) {
    return notify(finding.row ? "Capcheck is unsure of this claim. Press T if it is true, or F if it is false." : "Press R or W for a pattern.");
  }
  decide(finding, decision);
  if (finding.row) moveFocus(1);
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest(".filters") || $("dialog[open]")) return;
  const key = event.key.toLowerCase();
  if (key === "j" || key === "k") moveFocus(key === "j" ? 1 : -1);
  // A key held down must not decide on rows that nobody has seen, nor undo a whole review.
  else if (event.repeat) return;
  else if (key === "u") undo();
  else if (key in DECIDING_KEYS) decideFocused(DECIDING_KEYS[key]);
});

// A field takes the letters for itself, so it lets go on Enter, on Escape, and once a choice is picked
// from its open list. Keys that step through a closed list change it too, and must keep the focus.
let stepping = false;
form.addEventListener("keydown", (event) => {
  stepping = true;
  setTimeout(() => (stepping = false));
  if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
  event.preventDefault();
  event.target.blur();
});
form.addEventListener("change", ({ target }) => target.matches("select") && !stepping && target.blur());
