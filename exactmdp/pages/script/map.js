/** The regions in two chosen parameters, with the others held where their sliders stand. */
import { stretches } from "./borders.js";
import { axes, rangeOf } from "./chart.js";
import { menu, onChange, shape, tag } from "./elements.js";
import { floatsOf, regionsOf } from "./formulas.js";
import { stopNear } from "./sliders.js";

const COLUMNS = 240;
const PAUSE = 60; // milliseconds; the map is the slowest part, so it waits until a slider rests

/** @param {number} region */
const colourOf = (region) => `oklch(0.68 0.09 ${(245 + region * 137.5) % 360} / 0.36)`;

/**
 * For each thin column of the map, its runs from bottom to top.
 * @type {(content: Content, view: View) => { x: number, runs: { region: number, low: number, high: number }[] }[]}
 */
function columnsOf(content, { point, across, up }) {
  const [[left, right], [, top]] = [rangeOf(content.sliders[across]), rangeOf(content.sliders[up])];
  const floats = floatsOf(point);
  return Array.from({ length: COLUMNS + 1 }, (_, i) => {
    const x = left + ((right - left) * Math.min(Math.max(i, 0.01), COLUMNS - 0.01)) / COLUMNS;
    const found = stretches(content, floats.with(across, x), up);
    const runs = found.map(({ x: low, region }, k) => ({ region, low, high: found[k + 1]?.x ?? top }));
    return { x, runs: runs.filter(({ region }) => region >= 0) };
  });
}

/**
 * Runs of one region in neighbouring columns, joined into strips. Each strip is a list of [x, low, high].
 * @param {ReturnType<typeof columnsOf>} columns
 */
function stripsOf(columns) {
  /** @type {{ region: number, last: number, slices: number[][] }[]} */
  const strips = [];
  for (const [i, { x, runs }] of columns.entries()) {
    for (const { region, low, high } of runs) {
      const count = (/** @type {number} */ k) => columns[k].runs.filter((run) => run.region === region).length;
      const open = strips.find((strip) => strip.region === region && strip.last === i - 1 && count(i - 1) === count(i));
      const strip = open ?? { region, last: i, slices: i ? [[columns[i - 1].x, low, high]] : [] };
      if (!open) strips.push(strip);
      strip.last = i;
      strip.slices.push([x, low, high]);
    }
  }
  return strips;
}

/** @type {(content: Content, change: Change, move: Move) => Part} */
export function mapPart(content, change, move) {
  const names = content.sliders.map(({ text }) => text);
  const regions = regionsOf(content.tracks[0].frames[0]);
  const up = menu("Parameter up the map", names, (index) => change({ up: index }));
  const across = menu("Parameter along the map", names, (index) => change({ across: index }));
  const [holder, key] = [tag("div", { class: "plot" }), tag("figcaption")];
  const dot = shape("circle", { class: "here", r: 5 });
  const ifMoved = onChange();
  /** @type {ReturnType<typeof axes> | undefined} */
  let plot;
  /** @type {View} */
  let view;
  let timer = 0;

  function placeDot() {
    if (!plot) return;
    const point = floatsOf(view.point);
    const [x, y] = [plot.x(point[view.across]), plot.y(point[view.up])];
    const isOn = plot.left - 1 <= x && x <= plot.right + 1 && plot.top - 1 <= y && y <= plot.bottom + 1;
    dot.setAttribute("transform", isOn ? `translate(${x} ${y})` : "scale(0)");
  }

  function redraw() {
    const parameters = [view.across, view.up];
    plot = axes(holder, rangeOf(content.sliders[view.across]), rangeOf(content.sliders[view.up]), 0.65);
    const { svg, x, y, under } = plot;
    const strips = stripsOf(columnsOf(content, view));
    for (const { region, slices } of strips) {
      const edge = (/** @type {number} */ side) =>
        slices.map((at) => `${x(at[0]).toFixed(1)},${y(at[side]).toFixed(1)}`);
      const points = [...edge(1), ...edge(2).reverse()].join(" ");
      svg.append(shape("polygon", { class: "region", "data-region": region, fill: colourOf(region), points }));
    }
    for (const { region, slices } of strips) {
      const [start, end] = [x(slices[0][0]), x(slices[slices.length - 1][0])];
      const room = (/** @type {number[]} */ [at, low, high]) =>
        Math.min(y(low) - y(high), 2 * (x(at) - start), 2 * (end - x(at)));
      const best = slices.reduce((a, b) => (room(b) > room(a) ? b : a));
      const place = { class: "number", x: x(best[0]), y: y((best[1] + best[2]) / 2) + 5 };
      if (room(best) > 13) svg.append(shape("text", place, String(region)));
    }
    svg.append(dot);
    svg.setAttribute("aria-label", `Regions in ${names[view.across]} and ${names[view.up]}`);
    svg.addEventListener("click", (event) => {
      const values = under(event);
      move(parameters.map((parameter, k) => [parameter, stopNear(content.sliders[parameter], values[k])]));
    });
    const shown = regions.filter(({ policy }, i) => policy && strips.some(({ region }) => region === i));
    key.replaceChildren(...shown.map(({ region, policy }) => tag("div", {}, tag("b", {}, `${region} `), policy)));
    key.append("Each numbered region has one optimal policy. Click the map to move there.");
    holder.replaceChildren(svg);
    placeDot();
  }

  return {
    element: tag("figure", { class: "map" }, tag("h3", {}, "Regions: ", up, " against ", across), holder, key),
    draw(scene) {
      view = scene.view;
      [up.selectedIndex, across.selectedIndex] = [view.up, view.across];
      const others = floatsOf(view.point).filter((_, i) => i !== view.across && i !== view.up);
      ifMoved([view.across, view.up, others, holder.clientWidth], () => {
        clearTimeout(timer);
        if (plot) timer = setTimeout(redraw, PAUSE);
        else redraw();
      });
      placeDot();
    },
  };
}
