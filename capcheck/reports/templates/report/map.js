// How near, in pixels, the pointer must come to a mark.
const REACH = 24;
const TIP_CHARACTERS = 100;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const plot = $(".plot svg");
const legend = $$("#map .legend button");
let chosenGroup = null;
let pointed = null;

function nearestPoint(distance, reach = Infinity) {
  let best = null;
  for (const point of data.points) {
    if (chosenGroup !== null && !point.groups.map(String).includes(chosenGroup)) continue;
    if (distance(point) < reach) [best, reach] = [point, distance(point)];
  }
  return best;
}

function showPoint(point) {
  pointed = point;
  const [tip, ring] = [$(".tip"), $(".ring")];
  tip.hidden = !point;
  plot.classList.toggle("pointing", Boolean(point));
  ring.setAttribute("visibility", point ? "visible" : "hidden");
  if (!point) return;
  ring.setAttribute("transform", `translate(${point.x} ${point.y})`);
  const src = pictures.get(point.key);
  const groups = legend.filter((button) => point.groups.map(String).includes(button.value));
  const caption = [...(point.caption ?? rowsOf(point.key)[0].caption)];
  tip.replaceChildren(
    src ? make("img", { src, alt: "" }) : "",
    ...groups.map((button) => make("p", {}, make("b", {}, button.textContent))),
    make("p", { dir: "auto" }, caption.slice(0, TIP_CHARACTERS).join(""), caption.length > TIP_CHARACTERS ? "…" : ""),
  );
  const { width, height } = plot.getBoundingClientRect();
  const scale = width / plot.viewBox.baseVal.width;
  const [x, y] = [point.x * scale, point.y * scale];
  tip.style.left = `${Math.max(0, x > width / 2 ? x - tip.offsetWidth - 16 : x + 16)}px`;
  tip.style.top = `${Math.min(Math.max(0, y - tip.offsetHeight / 2), height - tip.offsetHeight)}px`;
}

function openPoint(point) {
  if (!point) return;
  showPoint(null);
  if (point.caption === undefined) return goTo("captions", { image: point.key });
  const note = `${point.label} is not among this page’s captions. It is in samples.parquet.`;
  enlarge({ src: pictures.get(point.key), alt: `Image of ${point.label}` }, [point.caption], note);
}

function pointAt(event) {
  const toMap = plot.getScreenCTM().inverse();
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toMap);
  showPoint(nearestPoint((point) => Math.hypot(point.x - x, point.y - y), REACH * toMap.a));
}
plot.addEventListener("pointermove", pointAt);
// A finger cannot hover, so its first tap shows the mark and its second opens it.
let shownBefore = null;
plot.addEventListener("pointerdown", (event) => {
  const before = pointed;
  pointAt(event);
  shownBefore = event.pointerType === "touch" ? before : pointed;
});
plot.addEventListener("click", () => pointed === shownBefore && openPoint(pointed));
plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && showPoint(null));
plot.addEventListener("blur", () => showPoint(null));

plot.addEventListener("keydown", (event) => {
  if (event.key === "Escape") showPoint(null);
  if (event.key !== "Enter" && !(event.key in ARROWS)) return;
  event.preventDefault();
  if (event.key === "Enter") return openPoint(pointed);
  const [right, down] = ARROWS[event.key];
  const ahead = (point) => {
    const [x, y] = [point.x - pointed.x, point.y - pointed.y];
    const along = x * right + y * down;
    return along > 0 ? along + 3 * Math.abs(x * down + y * right) : Infinity;
  };
  showPoint(nearestPoint(pointed ? ahead : (point) => point.x) ?? pointed);
});

onClick("#map .legend button", (chosen) => {
  chosenGroup = chosenGroup === chosen.value ? null : chosen.value;
  for (const button of legend) button.setAttribute("aria-pressed", button.value === chosenGroup);
  for (const mark of $$("use", plot)) {
    mark.classList.toggle("faded", chosenGroup !== null && mark.getAttribute("href") !== `#mark-${chosenGroup}`);
  }
});
