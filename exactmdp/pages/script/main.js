/** Putting a page together, and drawing it again when the reader changes something. */
import { addressOf } from "./address.js";
import { breakpointsOf, released } from "./borders.js";
import { chartPart } from "./chart.js";
import { detailPart } from "./detail.js";
import { switcher, tag } from "./elements.js";
import { exactlyAt, locate, regionsOf } from "./formulas.js";
import { mapPart } from "./map.js";
import { modelPart, statusPart } from "./model.js";
import { sliderPart, stepperPart } from "./sliders.js";

/** @type {(host: HTMLElement, content: Content, name: string, style: string) => void} */
function mount(host, content, name, style) {
  const address = addressOf(content, name);
  let view = address.read();

  /** @type {Change} */
  function change(changes) {
    const before = view;
    view = { ...view, ...changes };
    if (view.up === view.across) Object.assign(view, { up: before.across, across: before.up });
    draw();
    address.keep(view);
  }

  /** @type {Move} */
  const move = (moves) => change({ point: view.point.map((old, i) => new Map(moves).get(i) ?? released(old)) });

  const names = content.tracks.map((track) => track.name);
  const tracks = switcher("What to show", names, (track) => change({ track, frame: 0 }));
  const numerals = switcher("Numbers", ["Decimals", "Fractions"], (index) => change({ fractions: index === 1 }));
  const controls = [...content.sliders.map((_, i) => sliderPart(content, i, move)), stepperPart(change)];
  const [status, model, detail] = [statusPart(content), modelPart(content, change), detailPart(content, change)];
  const hasMap = content.sliders.length > 1 && regionsOf(content.tracks[0].frames[0]).length > 1;
  const plots = [...(hasMap ? [mapPart(content, change, move)] : []), chartPart(content, change, move)];

  function draw() {
    const track = content.tracks[view.track];
    const [frame, read] = [track.frames[view.frame], exactlyAt(content, view.point)];
    const breakpoints = content.sliders.map((_, i) => breakpointsOf(content, view.point, i));
    const scene = { view, track, frame, read, breakpoints, ...locate(content, frame, read) };
    tracks.press(view.track);
    numerals.press(Number(view.fractions));
    // The plots come first, since measuring them after other changes would make the browser lay the page out twice.
    for (const part of [...plots, ...controls, status, model, detail]) part.draw(scene);
  }

  const elements = (/** @type {Part[]} */ ...parts) => parts.map(({ element }) => element);
  const heading = tag("div", {}, tag(name ? "h2" : "h1", {}, content.title), tag("p", {}, content.summary));
  const page = tag("article", {}, tag("header", {}, heading, numerals.element), names.length > 1 ? tracks.element : "");
  const panel = tag("div", { class: "controls" }, ...elements(...controls, status));
  const columns = [[panel, ...elements(...plots)], elements(model, detail)];
  page.append(tag("div", { class: "columns" }, ...columns.map((parts) => tag("div", { class: "column" }, ...parts))));
  // A shadow root keeps this style and the document's apart.
  host.attachShadow({ mode: "open" }).append(tag("style", {}, style), page);
  page.addEventListener("keydown", (event) => event.stopPropagation()); // or the document's shortcuts take the keys
  draw();

  let width = host.clientWidth;
  new ResizeObserver(() => {
    if (width !== host.clientWidth) requestAnimationFrame(draw);
    width = host.clientWidth;
  }).observe(host);
  if (!name) addEventListener("hashchange", () => change(address.read()));
}

/**
 * Start every page in the document that has not started. Pages of the same name are numbered.
 * @param {string} style
 */
export function mountAll(style) {
  const hosts = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-exactmdp]")]);
  for (const [i, host] of hosts.entries()) {
    const source = host.querySelector("script")?.textContent;
    if (host.shadowRoot || !source) continue;
    const name = host.dataset.exactmdp ?? "";
    const earlier = hosts.slice(0, i).filter((other) => other.dataset.exactmdp === name).length;
    mount(host, JSON.parse(source), earlier ? `${name}-${earlier + 1}` : name, style);
  }
}
