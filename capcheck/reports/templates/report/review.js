// A decision says whether capcheck's finding is right. `gate` and `export` read the file.
const REVIEW_FORMAT = 1;
const STORE = `capcheck review ${data.run}`;
const decisions = new Map();
const undoable = [];

const keyOf = (type, id) => JSON.stringify([type, id]);
const decisionOn = (type, id) => decisions.get(keyOf(type, id))?.decision;
const reviewText = () =>
  JSON.stringify({ format: REVIEW_FORMAT, run: data.run, decisions: [...decisions.values()] }, null, 1);

function adopt(text) {
  const review = JSON.parse(text);
  const sound = (entry) =>
    ["sample", "claim", "pattern"].includes(entry.type) &&
    typeof entry.id === "string" &&
    ["right", "wrong"].includes(entry.decision);
  if (review.format !== REVIEW_FORMAT || !review.decisions.every(sound)) throw new TypeError();
  if (review.run !== data.run) throw new RangeError();
  for (const { type, id, decision } of review.decisions) {
    decisions.set(keyOf(type, id), { type, id, decision });
  }
}

function showDecisions() {
  for (const finding of $$(".finding")) {
    const decision = decisionOn(finding.dataset.type, finding.dataset.id);
    for (const button of $$(".decide button", finding)) {
      button.setAttribute("aria-pressed", button.value === decision);
    }
  }
  $("#decided").textContent = counted(decisions.size, "decision");
  $("#download").disabled = !decisions.size;
}

function saveDecisions() {
  showDecisions();
  try {
    localStorage.setItem(STORE, reviewText());
  } catch {
    $("#decided").append(", lost on closing unless downloaded");
  }
}

function record({ type, id, decision }) {
  if (decision) decisions.set(keyOf(type, id), { type, id, decision });
  else decisions.delete(keyOf(type, id));
  saveDecisions();
}

function decide(finding, decision) {
  const { type, id } = finding.dataset;
  undoable.push({ type, id, decision: decisionOn(type, id) });
  record({ type, id, decision });
}

function undo() {
  const last = undoable.pop();
  if (!last) return;
  record(last);
  $$(".finding").find(({ dataset }) => dataset.type === last.type && dataset.id === last.id)?.focus();
}

function restoreDecisions() {
  try {
    const stored = localStorage.getItem(STORE);
    decisions.clear();
    if (stored) adopt(stored);
  } catch {
    // A browser may refuse a local file any storage. The review then lasts as long as the tab.
  }
  showDecisions();
}
restoreDecisions();
// Two tabs on one report must not overwrite each other's decisions.
addEventListener("storage", (event) => event.key === STORE && restoreDecisions());

onClick(".decide button", (button) => {
  const pressed = button.getAttribute("aria-pressed") === "true";
  decide(button.closest(".finding"), pressed ? undefined : button.value);
});

onClick("#download", () => {
  const href = URL.createObjectURL(new Blob([reviewText()], { type: "application/json" }));
  make("a", { href, download: "review.json" }).click();
});

onClick("#load", () => $("#review-file").click());
$("#review-file").addEventListener("change", async ({ target }) => {
  try {
    adopt(await target.files[0].text());
    saveDecisions();
  } catch (error) {
    $("#decided").textContent =
      error instanceof RangeError
        ? "Not loaded: that file reviews another audit."
        : "Not loaded: that file is not a capcheck review.";
  }
  target.value = "";
});

