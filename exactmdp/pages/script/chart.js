/** The curves of the values, against a parameter or against the steps. */
import { menu, onChange, shape, tag } from "./elements.js";
import { exactlyAt, floatsOf, regionsOf, roughlyAt } from "./formulas.js";
import { parse, roughly, toFloat } from "./numbers.js";
import { stopNear } from "./sliders.js";

const SAMPLES = 100;
const LETTER = 0.55; // the width of a digit on an axis, in em
const MOST_CURVES = 30; // with more states, only the chosen one is drawn

/** @type {(low: number, high: number, count: number) => number[]} */
function ticks(low, high, count) {
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = power * ([1, 2, 5].find((k) => (high - low) / (k * power) <= count) ?? 10);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step);
}

/** @param {Slider} slider */
export const rangeOf = (slider) => [roughly.read(slider.low), roughly.read(slider.high)];

/**
 * Axes at the holder's own size, so that their text stays legible at any width.
 * @param {HTMLElement} holder
 * @param {number[]} across
 * @param {number[]} up
 */
export function axes(holder, [x0, x1], [y0, y1], shapeRatio = 0.55, wholeSteps = false) {
  const em = Number.parseFloat(getComputedStyle(holder).fontSize) || 16;
  const width = holder.clientWidth || 400;
  const height = Math.min(Math.max(width * shapeRatio, 13 * em), 30 * em * shapeRatio);
  const text = (/** @type {number} */ tick) => String(Number(tick.toPrecision(10))).replace("-", "−");
  const widest = (/** @type {number[]} */ all) => LETTER * em * Math.max(...all.map((tick) => text(tick).length));
  const [yTicks, room] = [ticks(y0, y1, 6), widest(ticks(x0, x1, 8))];
  const [left, right] = [Math.max(3 * em, widest(yTicks) + 10), width - Math.max(em, room / 2)];
  const [top, bottom] = [0.6 * em, height - 1.6 * em];
  const x = (/** @type {number} */ value) => left + ((value - x0) / (x1 - x0)) * (right - left);
  const y = (/** @type {number} */ value) => bottom - ((value - y0) / (y1 - y0)) * (bottom - top);
  const fitting = Math.max((right - left) / Math.max(3.4 * em, room + em), 2);
  const xTicks = ticks(x0, x1, Math.min(fitting, wholeSteps ? x1 - x0 : 8));
  const lines = [
    ...xTicks.map((t) => shape("text", { x: x(t), y: bottom + 1.2 * em }, text(t))),
    ...yTicks.map((t) => shape("text", { class: "side", x: left - 8, y: y(t) + em / 4 }, text(t))),
    shape("path", { d: xTicks.map((t) => `M${x(t)} ${bottom}v4`).join("") }),
    shape("path", { d: yTicks.map((t) => `M${left} ${y(t)}h-4`).join("") }),
    shape("path", { d: `M${left} ${top}V${bottom}H${right}` }),
  ];
  const svg = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img" }, shape("g", { class: "axes" }, ...lines));
  /** The values under the pointer. */
  const under = (/** @type {MouseEvent} */ event) => {
    const box = svg.getBoundingClientRect();
    const [px, py] = [event.clientX - box.x, event.clientY - box.y].map((offset) => (offset * width) / box.width);
    return [x0 + ((px - left) / (right - left)) * (x1 - x0), y0 + ((bottom - py) / (bottom - top)) * (y1 - y0)];
  };
  return { svg, x, y, under, left, right, top, bottom };
}

/**
 * Every state's value at points along the axis, and on both sides of each breakpoint.
 * @type {(content: Content, scene: Scene) => { x: number, values: number[] }[]}
 */
function sampled(content, { view, track, frame, breakpoints }) {
  if (!content.sliders.length) {
    const [read, first] = [roughlyAt(content, []), Number(track.frames[0].title.startsWith("round"))];
    return track.frames.map(({ cases }, i) => ({ x: first + i, values: cases[0].values.map(read) }));
  }
  const [low, high] = rangeOf(content.sliders[view.across]);
  const even = Array.from({ length: SAMPLES + 1 }, (_, i) => low + ((high - low) * i) / SAMPLES);
  const beside = breakpoints[view.across].flatMap(({ x }) => [x - (high - low) * 1e-5, x + (high - low) * 1e-5]);
  const [point, regions] = [floatsOf(view.point), regionsOf(frame)];

  /** @param {number} x */
  function valuesAt(x) {
    if (content.sliders.length > 1) {
      const read = roughlyAt(content, point.with(view.across, x));
      return regions.find(({ when }) => read(when))?.values.map(read);
    }
    // One parameter is drawn only once, so it can afford fractions, which a formula of high degree needs.
    const read = exactlyAt(content, [{ value: parse(x.toPrecision(12)) ?? view.point[0].value }]);
    return frame.cases.find(({ when }) => read(when).n)?.values.map((ref) => toFloat(read(ref)));
  }
  const places = [...even, ...beside.filter((x) => low < x && x < high)].sort((a, b) => a - b);
  return places.map((x) => ({ x, values: valuesAt(x) ?? [] }));
}

/**
 * The heights to show, without the far end of a curve that runs off to a pole.
 * @param {number[]} heights
 */
function extent(heights) {
  const sorted = Float64Array.from(heights.filter(Number.isFinite)).sort();
  const [least, lower, upper, most] = [0, 0.07, 0.93, 1].map((k) => sorted[Math.round(k * (sorted.length - 1))] ?? 0);
  const reach = 1.5 * (upper - lower) || most - least;
  const [low, high] = [Math.max(least, lower - reach), Math.min(most, upper + reach)];
  const margin = high - low > 1e-9 * Math.abs(high) ? (high - low) * 0.05 : Math.abs(high) / 10 || 1;
  return [low - margin, high + margin];
}

/** @type {(content: Content, change: Change, move: Move) => Part} */
export function chartPart(content, change, move) {
  const names = content.sliders.map(({ text }) => text);
  const across = menu("Parameter along the curves", names, (index) => change({ across: index }));
  const [holder, subject, key] = [tag("div", { class: "plot" }), tag("span"), tag("figcaption")];
  const heading = tag("h3", {}, subject, names.length > 1 ? across : "");
  const element = tag("figure", { class: "chart" }, heading, holder, key);
  const [ifMoved, ifRedrawn] = [onChange(), onChange()];
  const [rule, dot] = [shape("path", { class: "cursor" }), shape("circle", { class: "here", r: 5 })];
  /** @type {ReturnType<typeof sampled>} */
  let samples = [];
  /** @type {ReturnType<typeof axes>} */
  let plot;

  /** @param {Scene} scene */
  function redraw({ view, breakpoints, track }) {
    const states = content.states.length > MOST_CURVES ? [view.state] : [...content.states.keys()];
    const span = [samples[0].x, samples[samples.length - 1].x];
    const heights = extent(samples.flatMap(({ values }) => states.map((state) => values[state])));
    plot = axes(holder, span, heights, 0.55, !names.length);
    const { svg, x, y, under, left, right, top, bottom } = plot;
    const curve = (/** @type {number} */ state, /** @type {string} */ kind) => {
      const isDrawn = (/** @type {number} */ i) => Number.isFinite(samples[i]?.values[state]);
      const height = (/** @type {number} */ value) => Math.max(-1e4, Math.min(1e4, y(value))).toFixed(1);
      const steps = samples.map((at, i) =>
        isDrawn(i) ? `${isDrawn(i - 1) ? "L" : "M"}${x(at.x).toFixed(1)} ${height(at.values[state])}` : "",
      );
      return shape("path", { class: kind, d: steps.join("") });
    };
    const marks = (breakpoints[view.across] ?? []).map((mark) => `M${x(mark.x)} ${top}V${bottom}`);
    const box = { x: left, y: top, width: right - left, height: bottom - top };
    const inside = shape("svg", { ...box, viewBox: Object.values(box).join(" ") });
    inside.append(shape("path", { class: "breaks", d: marks.join("") }), ...states.map((s) => curve(s, "other")));
    inside.append(curve(view.state, "curve"), rule);
    for (const infinity of [Infinity, -Infinity]) {
      const places = samples.filter(({ values }) => values[view.state] === infinity).map((at) => x(at.x));
      const place = { class: "infinity", x: places[places.length >> 1], y: infinity > 0 ? top + 20 : bottom - 8 };
      if (places.length) svg.append(shape("text", place, infinity > 0 ? "∞" : "−∞"));
    }
    svg.append(inside, dot);
    svg.addEventListener("click", (event) => {
      const [at] = under(event);
      if (names.length) move([[view.across, stopNear(content.sliders[view.across], at)]]);
      else change({ frame: Math.max(0, Math.min(samples.length - 1, Math.round(at - span[0]))) });
    });
    const unit = track.frames.at(-1)?.title.split(" ")[0];
    subject.textContent = `${track.quantity} against ${names.length > 1 ? "" : (names[0] ?? `the ${unit}`)}`;
    key.textContent = `The heavy curve is state ${content.states[view.state].name}`;
    key.append(states.length > 1 ? ", and the thin ones are the others." : ".");
    key.append(marks.length ? " Dashed lines are breakpoints." : "");
    svg.setAttribute("aria-label", `${subject.textContent}${names.length > 1 ? names[view.across] : ""}`);
    holder.replaceChildren(svg);
  }

  return {
    element,
    draw(scene) {
      const { view, track, found, read } = scene;
      element.hidden = !names.length && track.frames.length < 2;
      if (element.hidden) return;
      const point = floatsOf(view.point);
      const others = [view.track, view.across, point.filter((_, i) => i !== view.across)];
      across.selectedIndex = view.across;
      ifMoved(others, () => (samples = sampled(content, scene)));
      ifRedrawn([others, view.state, holder.clientWidth], () => redraw(scene));
      const x = plot.x(point[view.across] ?? samples[view.frame].x);
      const y = found ? plot.y(toFloat(read(found.values[view.state]))) : Number.NaN;
      const isAlong = plot.left - 1 <= x && x <= plot.right + 1;
      rule.setAttribute("d", isAlong ? `M${x} ${plot.top}V${plot.bottom}` : "");
      dot.setAttribute("transform", isAlong && plot.top <= y && y <= plot.bottom ? `translate(${x} ${y})` : "scale(0)");
    },
  };
}
