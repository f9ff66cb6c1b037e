/** The slider and the box of a parameter, and the slider that steps through sweeps. */
import { nearest, settingFrom } from "./borders.js";
import { button, onChange, tag, typeset } from "./elements.js";
import { asTyped, exactly, fraction, reduced, roughly, toFloat } from "./numbers.js";

const SNAP = 1 / 150; // of the range, within which a drag lands on a breakpoint

/**
 * The slider's stop that is nearest to x.
 * @type {(slider: Slider, x: number) => Setting}
 */
export function stopNear(slider, x) {
  const [low, high, step] = [slider.low, slider.high, slider.step].map(exactly.read);
  const value = reduced(exactly.multiply(fraction(BigInt(Math.round(x / toFloat(step)))), step));
  return { value: exactly.compare(value, low) < 0 ? low : exactly.compare(value, high) > 0 ? high : value };
}

/** @type {(content: Content, parameter: number, move: Move) => Part} */
export function sliderPart(content, parameter, move) {
  const slider = content.sliders[parameter];
  const { name } = slider;
  const [low, high, step] = [slider.low, slider.high, slider.step].map(roughly.read);
  const [min, max] = [Math.floor(low / step + 1e-9), Math.ceil(high / step - 1e-9)];
  const range = tag("input", { type: "range", min, max, "aria-label": name });
  const box = tag("input", {
    type: "text",
    spellcheck: "false",
    autocomplete: "off",
    "aria-label": `Value of ${name}`,
  });
  const hint = tag("small", { class: "hint", role: "alert" });
  const marks = tag("div", { class: "marks" });
  const ifMoved = onChange();
  /** @type {Breakpoint[]} */
  let breakpoints = [];
  let x = 0;
  let isDragged = false;

  const set = (/** @type {Setting | undefined} */ setting) => setting && move([[parameter, setting]]);
  const before = () => breakpoints.findLast((each) => each.x < x - step * 1e-6);
  const after = () => breakpoints.find((each) => each.x > x + step * 1e-6);
  const back = button("‹", `Previous breakpoint of ${name}`, () => set(before()?.land()));
  const forth = button("›", `Next breakpoint of ${name}`, () => set(after()?.land()));

  range.addEventListener("pointerdown", () => (isDragged = true));
  range.addEventListener("keydown", () => (isDragged = false));
  range.addEventListener("input", () => {
    const wanted = range.valueAsNumber * step;
    const isEnd = [min, max].includes(range.valueAsNumber);
    const tolerance = isEnd ? 0 : isDragged ? (high - low) * SNAP : step * 0.499;
    set(nearest(breakpoints, wanted, tolerance)?.land() ?? stopNear(slider, wanted));
  });
  box.addEventListener("change", () => {
    const setting = settingFrom(box.value, breakpoints);
    box.setAttribute("aria-invalid", String(!setting));
    if (setting) set(setting);
    else hint.textContent = `Type a number such as 0.9 or 5/9. The page still shows ${name} = ${range.ariaValueText}.`;
  });

  /** @param {Breakpoint} breakpoint */
  function mark(breakpoint) {
    // The mark outlives this breakpoint if other sliders move and leave its place the same.
    const land = () => set(nearest(breakpoints, breakpoint.x, 0)?.land());
    const made = button("", `Breakpoint near ${breakpoint.x.toPrecision(4)}`, land);
    made.tabIndex = -1;
    made.style.left = `${(100 * (breakpoint.x / step - min)) / (max - min)}%`;
    return made;
  }

  const ends = [slider.low, slider.high].map((end) => tag("small", {}, asTyped(exactly.read(end)).replace("-", "−")));
  const rail = tag("div", { class: "rail" }, range, marks, tag("div", { class: "ends" }, ...ends));
  const jumps = slider.marks.length || slider.borders.length ? [back, forth] : [];
  const label = typeset(slider.label, "label");
  return {
    element: tag("div", { class: "slider" }, label, box, rail, tag("span", { class: "jumps" }, ...jumps), hint),
    draw({ view, breakpoints: all }) {
      const { value } = view.point[parameter];
      x = toFloat(value);
      breakpoints = all[parameter];
      range.value = String(Math.round(x / step));
      box.value = asTyped(value);
      box.classList.toggle("long", box.value.length > 9);
      box.removeAttribute("aria-invalid");
      range.ariaValueText = box.value;
      hint.textContent = "";
      back.ariaDisabled = String(!before());
      forth.ariaDisabled = String(!after());
      const shown = breakpoints.filter((each) => low <= each.x && each.x <= high);
      ifMoved(shown, () => marks.replaceChildren(...shown.map(mark)));
    },
  };
}

/** @type {(change: Change) => Part} */
export function stepperPart(change) {
  const range = tag("input", { type: "range", min: 0, "aria-label": "Step" });
  const go = (/** @type {number} */ by) => {
    range.stepUp(by);
    change({ frame: range.valueAsNumber });
  };
  const [back, forth] = [button("‹", "Previous step", () => go(-1)), button("›", "Next step", () => go(1))];
  const title = tag("span", { class: "step" });
  const element = tag("div", { class: "stepper" }, title, range, tag("span", { class: "jumps" }, back, forth));
  range.addEventListener("input", () => go(0));
  return {
    element,
    draw({ view, track, frame }) {
      element.hidden = track.frames.length < 2;
      range.max = String(track.frames.length - 1);
      range.value = String(view.frame);
      range.ariaValueText = frame.title;
      title.textContent = frame.title;
      back.ariaDisabled = String(view.frame === 0);
      forth.ariaDisabled = String(view.frame === track.frames.length - 1);
    },
  };
}
