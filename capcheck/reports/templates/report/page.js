"use strict";
// Users' text reaches the page only as text nodes, never as markup.
const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
const data = JSON.parse($("#data").textContent);
document.body.classList.add("scripted");

// A gallery's pictures are in the markup, so that they show without a script. They are not stored twice.
const pictures = new Map(Object.entries(data.pictures));
for (const image of $$("img[data-key]")) pictures.set(image.dataset.key, image.src);
for (const image of $$("img[data-copy]")) image.src = pictures.get(image.dataset.copy);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

// Chances are in whole percent, rounded down.
const percent = (chance) => `${chance || "<1"}%`;
const likelihood = (chance) => (chance === null ? "not checked" : `${percent(chance)} likely false`);

function markElement(style, chance, nodes) {
  const mark = make("mark", { className: style }, ...nodes);
  if (chance !== null || style === "unchecked") mark.title = likelihood(chance);
  if (chance === null) return mark;
  mark.classList.add("shaded");
  mark.dataset.chance = percent(chance);
  mark.style.setProperty("--chance", chance);
  return mark;
}

function onClick(selector, act) {
  document.addEventListener("click", (event) => {
    const element = event.target.closest(selector);
    if (element) act(element, event);
  });
}

function unfold(element) {
  for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) {
    fold.open = true;
  }
}

let unfoldedForPrint = [];
addEventListener("beforeprint", () => {
  unfoldedForPrint.push(...$$(".pattern.confirmed, .more, #dismissed, #settings").filter((fold) => !fold.open));
  for (const fold of unfoldedForPrint) fold.open = true;
});
addEventListener("afterprint", () => {
  for (const fold of unfoldedForPrint) fold.open = false;
  unfoldedForPrint = [];
});

onClick(".command button", async (button) => {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
});

function enlarge({ src, alt }, words, note = "") {
  Object.assign($("#zoomed img"), { src: src ?? "data:,", alt, hidden: !src });
  $("#zoomed .caption").replaceChildren(...words);
  $("#zoomed .hint").textContent = note;
  $("#zoomed").showModal();
  $("#zoomed").scrollTop = 0;
}

onClick(".zoom", (button) => {
  const words = $("figcaption, .caption", button.closest("figure, .row"));
  enlarge($("img", button), words.cloneNode(true).childNodes);
});
// A click that ends a selection is meant for copying.
onClick("#zoomed", (dialog) => {
  if (getSelection().isCollapsed || !dialog.contains(getSelection().anchorNode)) dialog.close();
});
onClick("#zoomed button", () => $("#zoomed").close());
