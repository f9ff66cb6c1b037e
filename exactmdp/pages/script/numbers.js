/** Exact fractions, and how they are read and written. An irrational number is a fraction with a bound on its error. */

/** Thrown when two numbers are closer together than their errors. */
export class Undecided extends Error {}

/** @type {(n: bigint, d?: bigint, error?: number) => Exact} */
export const fraction = (n, d = 1n, error = 0) => (d < 0n ? { n: -n, d: -d, error } : { n, d, error });

/** @param {bigint} n */
const magnitude = (n) => (n < 0n ? -n : n);

/** @param {Exact} a */
export function toFloat({ n, d }) {
  const quick = Number(n) / Number(d);
  if (!d || !n || (quick && Number.isFinite(quick))) return quick;
  const shift = 64 + 4 * (d.toString(16).length - n.toString(16).length);
  return Number((n << BigInt(shift)) / d) * 2 ** -shift;
}

/** @param {Exact} a */
export function reduced({ n, d, error }) {
  let [divisor, rest] = [magnitude(n), d];
  while (rest) [divisor, rest] = [rest, divisor % rest];
  return divisor ? fraction(n / divisor, d / divisor, error) : fraction(n, d);
}

/** @type {Arithmetic<Exact>} */
export const exactly = {
  zero: fraction(0n),
  one: fraction(1n),
  read(text) {
    const [n, d = "1"] = text.split("/");
    return fraction(BigInt(n), BigInt(d));
  },
  near: (a, error) => ({ ...a, error }),
  add(a, b) {
    const error = a.error + b.error;
    if (!a.d || !b.d) return fraction((a.d ? 0n : a.n) + (b.d ? 0n : b.n), 0n);
    if (a.d % b.d === 0n) return fraction(a.n + b.n * (a.d / b.d), a.d, error);
    if (b.d % a.d === 0n) return fraction(b.n + a.n * (b.d / a.d), b.d, error);
    return fraction(a.n * b.d + b.n * a.d, a.d * b.d, error);
  },
  multiply(a, b) {
    const spread = (a.error && a.error * Math.abs(toFloat(b))) + (b.error && b.error * Math.abs(toFloat(a)));
    return fraction(a.n * b.n, a.d * b.d, spread + a.error * b.error);
  },
  power(a, exponent) {
    const size = a.error && Math.abs(toFloat(a));
    if (exponent < 0) {
      if (exactly.compare(a, exactly.zero) === 0) return fraction(0n, 0n);
      return exactly.power(fraction(a.d, a.n, a.error && a.error / (size * (size - a.error))), -exponent);
    }
    const error = a.error && exponent * a.error * (size + a.error) ** (exponent - 1);
    return fraction(a.n ** BigInt(exponent), a.d ** BigInt(exponent), error);
  },
  compare(a, b) {
    if (!a.d || !b.d) return toFloat(a) === toFloat(b) ? 0 : Math.sign(toFloat(a) - toFloat(b));
    const gap = a.n * b.d - b.n * a.d;
    const error = a === b ? 0 : a.error + b.error;
    if (error && Math.abs(toFloat(fraction(gap, a.d * b.d))) <= 2 * error) throw new Undecided();
    return Number(gap > 0n) - Number(gap < 0n);
  },
  isWhole: (a) => !a.error && a.n % a.d === 0n,
};

/**
 * Floats place curves and marks. No number that is shown comes from them.
 * @type {Arithmetic<number>}
 */
export const roughly = {
  zero: 0,
  one: 1,
  read: (text) => toFloat(exactly.read(text)),
  near: (a) => a,
  add: (a, b) => a + b,
  multiply: (a, b) => a * b,
  power: (a, exponent) => a ** exponent,
  compare: (a, b) => (a === b ? 0 : Math.sign(a - b)),
  isWhole: () => true,
};

/**
 * A decimal such as 0.9 or 1e-3, or a fraction such as 5/9.
 * @param {string} text
 * @returns {Exact | undefined}
 */
export function parse(text) {
  const [top, bottom, ...more] = text.replaceAll("−", "-").split("/");
  if (bottom !== undefined) {
    const [a, b] = [parse(top), parse(bottom)];
    return a && b?.n && !more.length ? reduced(fraction(a.n * b.d, a.d * b.n)) : undefined;
  }
  const match = /^([-+]?)(?=\.?\d)(\d{0,99})(?:\.(\d{0,99}))?(?:e([-+]?\d{1,2}))?$/i.exec(top.trim());
  if (!match) return undefined;
  const [, sign, whole, places = "", exponent = "0"] = match;
  const scale = exactly.power(fraction(10n), Number(exponent) - places.length);
  return reduced(exactly.multiply(fraction(BigInt(sign + whole + places)), scale));
}

/**
 * Correctly rounded, with a half going away from zero.
 * @param {Exact} a
 * @param {number} places
 */
export function fixed({ n, d }, places) {
  const scaled = (2n * magnitude(n) * 10n ** BigInt(places) + d) / (2n * d);
  const digits = String(scaled).padStart(places + 1, "0");
  return `${n < 0n && scaled ? "−" : ""}${places ? `${digits.slice(0, -places)}.${digits.slice(-places)}` : digits}`;
}

/** @type {(a: Exact, places: number) => boolean} */
const endsWithin = (a, places) => !a.error && (a.n * 10n ** BigInt(places)) % a.d === 0n;

/** @param {string} decimal */
const trimmed = (decimal) => decimal.replace(/\.?0+$/, "");

/** @param {Exact} a */
export function asFraction(a) {
  const { n, d } = reduced(a);
  return d === 1n ? `${n}` : `${n}/${d}`;
}

/**
 * As a reader would type it: 0.9, 5/9, or ≈0.848374896 for an irrational number.
 * @param {Exact} a
 */
export function asTyped(a) {
  if (a.error) return `≈${toFloat(a).toPrecision(9)}`;
  return endsWithin(a, 12) ? trimmed(fixed(a, 12)).replace("−", "-") : asFraction(a);
}

/**
 * The text of a value, and whether it was rounded. A fraction longer than `room` gives way to its decimal.
 * @param {Exact} a
 * @param {Scene} scene
 */
export function written(a, { view, found }, digits = 5, room = 60) {
  if (!a.d) return { text: a.n > 0n ? "∞" : a.n < 0n ? "−∞" : "no value", isRounded: false };
  const isExact = !a.error && !found?.caveat;
  const full = view.fractions && isExact ? asFraction(a) : "";
  if (full && full.length <= room) return { text: full.replace("-", "−"), isRounded: false };
  const size = Math.floor(Math.log10(Math.abs(toFloat(a)) || 1));
  const places = Math.min(Math.max(digits - 1 - Math.max(size, size < -2 ? size + 2 : 0), 1), 12);
  const ends = endsWithin(a, places);
  return { text: ends ? trimmed(fixed(a, places)) : fixed(a, places), isRounded: !isExact || !ends };
}
