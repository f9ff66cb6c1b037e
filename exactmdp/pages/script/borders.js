/**
 * Where the borders of the regions cross a slider. With one parameter Python lists the crossings. With several they
 * move with the other sliders, so they are placed in floats, and narrowed in fractions when the reader lands on one.
 */
import { exactlyAt, floatsOf, regionsOf, roughlyAt } from "./formulas.js";
import { exactly, fraction, parse, reduced, roughly, toFloat } from "./numbers.js";

const HALVINGS = 200;

/** @type {<T>(arithmetic: Arithmetic<T>, coefficients: T[], x: T) => number} */
function signAt({ add, multiply, compare, zero }, coefficients, x) {
  const value = coefficients.reduceRight((sum, coefficient) => add(multiply(sum, x), coefficient), zero);
  return compare(value, zero);
}

/**
 * Where a polynomial changes sign, which it does at most once between two roots of its derivative.
 * @type {(coefficients: number[], low: number, high: number) => number[]}
 */
function roots(coefficients, low, high) {
  if (coefficients.length < 2) return [];
  if (coefficients.length === 2) return [-coefficients[0] / coefficients[1]].filter((x) => low < x && x < high);
  const derivative = coefficients.slice(1).map((coefficient, k) => coefficient * (k + 1));
  const cuts = [low, ...roots(derivative, low, high), high];
  return cuts.slice(1).flatMap((end, i) => {
    let [left, right] = [cuts[i], end];
    const side = signAt(roughly, coefficients, left);
    if (side * signAt(roughly, coefficients, right) >= 0) return [];
    for (let k = 0; k < 48; k++) {
      const middle = (left + right) / 2;
      if (signAt(roughly, coefficients, middle) === side) left = middle;
      else right = middle;
    }
    return [left];
  });
}

/**
 * The stretches of one parameter's range, each with its region (-1 for none) and the border that it starts at.
 * @param {Content} content
 * @param {number[]} point
 * @param {number} parameter
 */
export function stretches(content, point, parameter) {
  const slider = content.sliders[parameter];
  const regions = regionsOf(content.tracks[0].frames[0]);
  const [low, high] = [roughly.read(slider.low), roughly.read(slider.high)];
  const read = roughlyAt(content, point);
  const gap = (high - low) * 1e-10;
  const crossings = slider.borders
    .flatMap((border) => roots(border.coefficients.map(read), low + gap, high - gap).map((x) => ({ x, border })))
    .sort((a, b) => a.x - b.x)
    .filter(({ x }, i, all) => !i || x - all[i - 1].x > gap);
  return [{ x: low, border: undefined }, ...crossings]
    .map(({ x, border }, i) => {
      const inside = roughlyAt(content, point.with(parameter, (x + (crossings[i]?.x ?? high)) / 2));
      return { x, border, region: regions.findIndex(({ when }) => inside(when)) };
    })
    .filter(({ region }, i, all) => !i || region !== all[i - 1].region);
}

/**
 * The fraction with the least denominator from `low` to `high`.
 * @type {(low: Exact, high: Exact) => Exact}
 */
function simplest(low, high) {
  const floor = low.n / low.d - BigInt(low.n % low.d < 0n);
  if (floor * low.d === low.n) return fraction(floor);
  if ((floor + 1n) * high.d <= high.n) return fraction(floor + 1n);
  const rest = simplest(fraction(high.d, high.n - floor * high.d), fraction(low.d, low.n - floor * low.d));
  return fraction(floor * rest.n + rest.d, rest.n);
}

/**
 * The root beside `x`: a fraction if it is one, or else a narrow interval on which the border is known to vanish.
 * @type {(border: Border, read: (ref: Ref) => Exact, x: number, reach: number) => Setting}
 */
function rootBeside(border, read, x, reach) {
  const coefficients = border.coefficients.map((ref) => reduced(read(ref)));
  if (coefficients.length === 2) {
    const [constant, slope] = coefficients;
    if (slope.n) return { value: reduced(fraction(-constant.n * slope.d, constant.d * slope.n)) };
  }
  const sign = (/** @type {Exact} */ at) => signAt(exactly, coefficients, at);
  const decimal = (/** @type {number} */ at) => parse(at.toExponential(14)) ?? exactly.zero;
  const width = [1e-11, 1e-8, 1e-5].find((w) => sign(decimal(x - w * reach)) * sign(decimal(x + w * reach)) < 0);
  if (!width) return { value: decimal(x) };
  let [low, high] = [decimal(x - width * reach), decimal(x + width * reach)];
  const side = sign(low);
  for (let k = 0; k < HALVINGS; k++) {
    const middle = exactly.multiply(exactly.add(low, high), fraction(1n, 2n));
    if (sign(middle) === side) low = middle;
    else high = middle;
  }
  const candidate = simplest(low, high);
  if (sign(candidate) === 0) return { value: candidate };
  return { value: exactly.near(low, 4 * width * reach * 2 ** -HALVINGS), known: [border.polynomial, exactly.zero] };
}

/**
 * An irrational value is known only by its border, so it is rounded once another parameter moves.
 * @param {Setting} setting
 * @returns {Setting}
 */
export const released = ({ value }) => ({ value: (value.error && parse(toFloat(value).toPrecision(6))) || value });

/** @type {(content: Content, point: Setting[], parameter: number) => Breakpoint[]} */
export function breakpointsOf(content, point, parameter) {
  const { marks, borders, low, high } = content.sliders[parameter];
  if (!borders.length) {
    const read = exactlyAt(content, point.map(released));
    return marks.map(({ value: ref }) => {
      const value = read(ref);
      return { x: toFloat(value), land: () => (value.error ? { value, known: [ref, value] } : { value }) };
    });
  }
  const reach = Math.max(Math.abs(roughly.read(low)), Math.abs(roughly.read(high)));
  const others = point.map(released);
  return stretches(content, floatsOf(others), parameter).flatMap(({ x, border, region }, i, all) =>
    border && region >= 0 && all[i - 1].region >= 0
      ? [{ x, land: () => rootBeside(border, exactlyAt(content, others), x, reach) }]
      : [],
  );
}

/** @type {(breakpoints: Breakpoint[], x: number, tolerance: number) => Breakpoint | undefined} */
export function nearest(breakpoints, x, tolerance) {
  const distance = (/** @type {Breakpoint} */ breakpoint) => Math.abs(breakpoint.x - x);
  return breakpoints.filter((each) => distance(each) <= tolerance).sort((a, b) => distance(a) - distance(b))[0];
}

/**
 * What a reader typed, or an address holds. A number after ≈ or ~ means the breakpoint that it is near.
 * @type {(text: string, breakpoints: Breakpoint[]) => Setting | undefined}
 */
export function settingFrom(text, breakpoints) {
  const plain = text.replace(/^\s*[≈~]/, "");
  const value = parse(plain);
  if (!value || plain === text) return value && { value };
  return nearest(breakpoints, toFloat(value), 1e-5 * Math.abs(toFloat(value)))?.land() ?? { value };
}
