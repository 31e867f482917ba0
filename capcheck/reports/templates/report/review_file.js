// The review as text: in the browser's storage, and in the file that `gate` and `export` read.
const REVIEW_FORMAT = 1;
const REVIEW_FILE = "review.json";
const STORE = `capcheck review ${data.run}`;
let storable = true;

function reviewText() {
  const entries = [...decisions].map(([key, decision]) => {
    const [type, id] = JSON.parse(key);
    return { type, id, decision };
  });
  return JSON.stringify({ format: REVIEW_FORMAT, run: data.run, decisions: entries }, null, 1);
}

// A decision on something that the page does not show could be neither seen nor changed, and one on
// something that the run does not have would make `gate` refuse the next download.
function readReview(text) {
  const review = JSON.parse(text);
  const sound = (entry) =>
    ["sample", "claim", "pattern"].includes(entry.type) &&
    typeof entry.id === "string" &&
    ["right", "wrong", "true", "false"].includes(entry.decision);
  if (review.format !== REVIEW_FORMAT || !review.decisions.every(sound)) throw new TypeError();
  // Another tool may spell the same moment differently, such as with Z for +00:00.
  if (review.run !== data.run && Date.parse(review.run) !== Date.parse(data.run)) throw new RangeError();
  const all = [...new Map(review.decisions.map(({ type, id, decision }) => [keyOf(type, id), decision]))];
  const unknown = all.filter(([key]) => !findings.has(key));
  const skipped = unknown.length
    ? `Skipped ${counted(unknown.length, "decision")} on what this page does not hold, such as the ${JSON.parse(unknown[0][0]).join(" ")}.`
    : "";
  return { known: all.filter(([key]) => findings.has(key)), skipped };
}

// The review that `capcheck report --review` built the page with.
const givenReview = () => (data.review ? readReview(JSON.stringify(data.review)) : { known: [] });

function isGivenReview() {
  const { known } = givenReview();
  return Boolean(data.review) && known.length === decisions.size && known.every(([key, decision]) => decisions.get(key) === decision);
}

function storeDecisions() {
  try {
    localStorage.setItem(STORE, reviewText());
  } catch {
    storable = false;
  }
}

function adopt({ known, skipped }) {
  decisions.clear();
  for (const [key, decision] of known) decisions.set(key, decision);
  notify(skipped);
}

function restoreDecisions() {
  adopt(givenReview());
  try {
    const stored = localStorage.getItem(STORE);
    if (stored) adopt(readReview(stored));
  } catch {
    // A browser may refuse a local file any storage. The review then lasts as long as the tab.
  }
  showDecisions();
}
// Two tabs on one report must not overwrite each other's decisions.
addEventListener("storage", (event) => event.key === STORE && restoreDecisions());

function load({ known, skipped }, name) {
  const differs = (key, decision) => inWordsOf(findings.get(key), decisions.get(key) ?? decision) !== inWordsOf(findings.get(key), decision);
  const differing = new Map(known.filter((entry) => differs(...entry)));
  const replaced = findingsFor(differing.keys()).map(({ statement, row, keys }) => {
    const key = keys.find((key) => differing.has(key));
    return `${statement}${row ? ` (${row.label})` : ""}: you marked it ${decisions.get(key)}, and the file ${differing.get(key)}`;
  });
  const changed = change(known, { undone: `Took back the load of ${name}.` });
  const sentences = [
    `Loaded ${counted(findingsFor(known.map(([key]) => key)).length, "decision")} from ${name}.`,
    skipped,
    changed ? "Undo (U) takes the load back." : "Nothing changed.",
    replaced.length && `It replaced ${replaced.length.toLocaleString("en")} of yours:`,
  ];
  notify(sentences.filter(Boolean).join(" "), replaced);
  refresh();
}

onClick(".download", () => {
  const href = URL.createObjectURL(new Blob([reviewText()], { type: "application/json" }));
  make("a", { href, download: REVIEW_FILE }).click();
});

onClick("#load", () => $("#review-file").click());
$("#review-file").addEventListener("change", async ({ target }) => {
  const [file] = target.files;
  try {
    load(readReview(await file.text()), file.name);
  } catch (error) {
    notify(`Not loaded: that file ${error instanceof RangeError ? "reviews another audit" : "is not a capcheck review"}.`);
  }
  target.value = "";
});
