/** Evaluating the nodes that program.py writes. */
import { exactly, roughly, toFloat, Undecided } from "./numbers.js";

/** @type {Record<string, (order: number) => boolean>} */
const COMPARISONS = {
  "<": (order) => order < 0,
  "<=": (order) => order <= 0,
  "==": (order) => order === 0,
  "!=": (order) => order < 0 || order > 0,
  ">=": (order) => order >= 0,
  ">": (order) => order > 0,
};

/** @type {WeakMap<object, WeakMap<Operation[], unknown[]>>} */
const CONSTANTS = new WeakMap([exactly, roughly].map((arithmetic) => [arithmetic, new WeakMap()]));

/**
 * A function from a node to its value at the point. Each node is worked out once, and only if it is needed.
 * @template T
 * @param {Operation[]} program
 * @param {Arithmetic<T>} arithmetic
 * @param {T[]} point
 * @param {[Ref, T][]} known
 */
export function evaluator(program, arithmetic, point, known = []) {
  const { zero, one } = arithmetic;
  const values = new Map(known);
  const constants = /** @type {T[]} */ (CONSTANTS.get(arithmetic)?.get(program) ?? []);
  CONSTANTS.get(arithmetic)?.set(program, constants);
  const holds = (/** @type {Ref} */ ref) => arithmetic.compare(read(ref), zero) !== 0;

  /** @type {(node: [string, ...number[]]) => T | boolean} */
  function compute(node) {
    const [operation, first, second] = node;
    if (operation === "parameter") return point[first];
    if (operation === "near") return arithmetic.near(read(first), second);
    if (operation === "^") return arithmetic.power(read(first), second);
    if (operation === "not") return !holds(first);
    if (operation === "whole") return arithmetic.isWhole(read(first));
    if (operation in COMPARISONS) return COMPARISONS[operation](arithmetic.compare(read(first), read(second)));
    const operands = /** @type {Ref[]} */ (node.slice(1));
    if (operation === "+") return operands.reduce((sum, ref) => arithmetic.add(sum, read(ref)), zero);
    if (operation === "*") return operands.reduce((product, ref) => arithmetic.multiply(product, read(ref)), one);
    if (operation === "and") return operands.every(holds);
    if (operation === "or") return operands.some(holds);
    const chosen = operands.findIndex((ref, i) => i % 2 === 0 && holds(ref));
    return chosen < 0 ? arithmetic.read("0/0") : read(operands[chosen + 1]);
  }

  /** @type {(ref: Ref) => T} */
  function read(ref) {
    const node = program[ref];
    if (typeof node === "string") {
      constants[ref] ??= arithmetic.read(node);
      return constants[ref];
    }
    let value = values.get(ref);
    if (value === undefined) {
      const computed = compute(node);
      value = computed === true ? one : computed === false ? zero : computed;
      values.set(ref, value);
    }
    return value;
  }
  return read;
}

/** @type {(content: Content, point: Setting[]) => (ref: Ref) => Exact} */
export function exactlyAt(content, point) {
  const values = point.map(({ value }) => value);
  const facts = point.flatMap(({ known }) => (known ? [known] : []));
  return evaluator(content.program, exactly, values, facts);
}

/** @param {Setting[]} point */
export const floatsOf = (point) => point.map(({ value }) => toFloat(value));

/** @type {(content: Content, point: number[]) => (ref: Ref) => number} */
export const roughlyAt = (content, point) => evaluator(content.program, roughly, point);

/** @param {Frame} frame */
export const regionsOf = (frame) => frame.cases.filter(({ region }) => region !== null);

/**
 * The case to show at the point, and every region that holds it; or why there is none.
 * @param {Content} content
 * @param {Frame} frame
 * @param {(ref: Ref) => Exact} read
 * @returns {Pick<Scene, "found" | "regions" | "refusal">}
 */
export function locate(content, frame, read) {
  try {
    if (!read(content.domain).n) return { regions: [], refusal: "outside" };
    const holding = frame.cases.filter(({ when }) => read(when).n);
    const [found] = holding;
    if (!found) return { regions: [], refusal: "uncovered" };
    // Reading them now means that nothing is drawn unless all of it can be.
    for (const ref of [found.values, found.ahead, found.q, found.shares].flat(2)) read(ref);
    return { found, regions: holding.filter(({ region }) => region !== null), refusal: "" };
  } catch (error) {
    if (error instanceof Undecided) return { regions: [], refusal: "undecided" };
    throw error;
  }
}
