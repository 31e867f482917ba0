// The random sample, one at a time and in order. It shows nothing of what capcheck found.
const ADVICE = {
  claim: "Judge only the marked claim. If it is hard to tell, give your best guess.",
  sample: "One false claim makes it false. What it leaves out does not count. If it is hard to tell, give your best guess.",
};
const sheet = $("#drawn");
const rowsById = new Map(data.rows.map((row) => [row.id, row]));
const drawn = {
  claim: data.drawn.claim.map((claim) => ({ ...claim, row: rowsById.get(claim.row), statement: `Is “${claim.name}” true of this picture?` })),
  sample: data.drawn.sample.map((id) => {
    const row = rowsById.get(id);
    return { id, ids: [id], row, verdict: row.status, pieces: [[row.caption]], statement: "Is all of this caption true of the picture?" };
  }),
};
for (const [type, items] of Object.entries(drawn)) {
  for (const item of items) {
    Object.assign(item, { type, drawn: true, keys: item.ids.map((id) => keyOf(type, id)) });
    // One that the browser lists too stays its finding there.
    if (!findings.has(item.keys[0])) addFinding(item);
  }
}
let asked = null;

const answerTo = (item) => truthOf(item, decisions.get(keyOf(item.type, item.id)));

// How many decisions count: those before the first gap.
function decidedOf(type) {
  const gap = drawn[type].findIndex((item) => !answerTo(item));
  return gap < 0 ? drawn[type].length : gap;
}

function progressOf(type) {
  const decided = decidedOf(type);
  const needed = data.drawn.fewest - decided;
  return `${decided} of ${drawn[type].length} decided in order. ${needed > 0 ? `${needed} more needed.` : "That is enough for an interval."}`;
}

function showDrawn(item) {
  asked = item;
  const place = drawn[item.type].indexOf(item);
  const src = pictures.get(item.row.key);
  Object.assign($("img", sheet), { src: src ?? "data:,", hidden: !src });
  $("figcaption", sheet).textContent = (src ? "" : "No picture of ") + item.row.image;
  $("header p", sheet).textContent = `Number ${place + 1}. ${progressOf(item.type)}`;
  $("#question").textContent = item.statement;
  $(".advice", sheet).textContent = ADVICE[item.type];
  $(".caption", sheet).replaceChildren(...highlighted(item.pieces, []));
  $(".caption", sheet).scrollTop = 0;
  for (const button of $$(".decide button", sheet)) button.setAttribute("aria-pressed", button.value === answerTo(item));
  for (const button of $$("[data-step]", sheet)) button.disabled = !neighbour(Number(button.dataset.step));
  if (!sheet.open) sheet.showModal();
  sheet.focus();
}

// Nothing past the first gap is offered, so that no decision is wasted.
function neighbour(step) {
  const place = drawn[asked.type].indexOf(asked) + step;
  return step < 0 || place <= decidedOf(asked.type) ? drawn[asked.type][place] : undefined;
}

const stepDrawn = (step) => showDrawn(neighbour(step) ?? asked);

function answer(truth) {
  decide(asked, truth);
  if (asked === drawn[asked.type].at(-1)) sheet.close();
  else stepDrawn(1);
}

addEventListener("decisions", () => {
  for (const card of $$("#sample .draw")) {
    const decided = decidedOf(card.dataset.type);
    $(".hint", card).textContent = progressOf(card.dataset.type);
    $("button", card).textContent = decided === drawn[card.dataset.type].length ? "Look again" : decided ? "Continue" : "Start";
  }
});

onClick("#sample .draw button", (button) => {
  const { type } = button.closest(".draw").dataset;
  showDrawn(drawn[type][decidedOf(type)] ?? drawn[type][0]);
});
onClick("#drawn .decide button", (button) => answer(button.value));
onClick("#drawn [data-step]", (button) => stepDrawn(Number(button.dataset.step)));
onClick("#drawn .close", () => sheet.close());

sheet.addEventListener("keydown", (event) => {
  // The last answer closes the sheet, and must not then reach the browser's keys.
  event.stopPropagation();
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const key = event.key.toLowerCase();
  if (key === "j" || key === "k") stepDrawn(key === "j" ? 1 : -1);
  else if (key === "t" || key === "f") answer(DECIDING_KEYS[key]);
  else if (key === "u" && undoable.at(-1)?.finding?.drawn) undo();
});
