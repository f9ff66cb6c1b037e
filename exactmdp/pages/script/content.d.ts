// What Python writes, as content.py describes it, and what the script keeps while a page is open.

type Ref = number;
type Operation = string | [string, ...number[]];
type Slot = ["number" | "ahead" | "gain", number];

interface Case {
  when: Ref;
  region: number | null;
  caveat: string;
  values: Ref[];
  ahead: Ref[];
  q: Ref[][];
  shares: Ref[][];
  switches: (number | null)[];
  warnings: string[];
  formulas: string[];
  where: string;
  policy: string;
}

interface Frame {
  title: string;
  note: string;
  cases: Case[];
}

interface Track {
  name: string;
  quantity: string;
  mark: string;
  frames: Frame[];
  backups: number | null;
}

interface Border {
  polynomial: Ref;
  coefficients: Ref[];
}

interface Slider {
  name: string;
  text: string;
  label: string;
  low: string;
  high: string;
  step: string;
  start: string;
  marks: { value: Ref; formula: string; changes: string }[];
  borders: Border[];
}

interface Content {
  title: string;
  summary: string;
  drawing: string;
  states: { name: string; actions: string[]; arrows: string[] }[];
  first: number;
  sense: number;
  weight: string;
  sliders: Slider[];
  domain: Ref;
  domainFormula: string;
  tracks: Track[];
  backups: { equation: string; numbers: (string | Slot)[] }[][][];
  program: Operation[];
}

/** n/d, not always in lowest terms, within `error` of the truth. With d = 0 it is infinite, or for n = 0 no number. */
interface Exact {
  n: bigint;
  d: bigint;
  error: number;
}

interface Arithmetic<T> {
  zero: T;
  one: T;
  read(text: string): T;
  near(value: T, error: number): T;
  add(a: T, b: T): T;
  multiply(a: T, b: T): T;
  power(a: T, exponent: number): T;
  compare(a: T, b: T): number;
  isWhole(a: T): boolean;
}

/** A parameter's value. At an irrational breakpoint, `known` is a node whose value there is exactly known. */
interface Setting {
  value: Exact;
  known?: [Ref, Exact];
}

interface Breakpoint {
  x: number;
  land(): Setting;
}

/** The reader's choices. `across` and `up` are the parameters on the axes. */
interface View {
  point: Setting[];
  track: number;
  frame: number;
  state: number;
  across: number;
  up: number;
  fractions: boolean;
}

/** All that the parts of the page draw from. With no `found`, `refusal` says why there are no numbers. */
interface Scene {
  view: View;
  track: Track;
  frame: Frame;
  read(ref: Ref): Exact;
  found?: Case;
  regions: Case[];
  refusal: "" | "outside" | "uncovered" | "undecided";
  breakpoints: Breakpoint[][];
}

type Change = (changes: Partial<View>) => void;
type Move = (moves: [number, Setting][]) => void;

interface Part {
  element: HTMLElement;
  draw(scene: Scene): void;
}
