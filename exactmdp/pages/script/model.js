/** The values and the chosen actions, written into the grid or the graph that Python drew. */
import { onChange, tag, typeset } from "./elements.js";
import { asFraction, exactly, toFloat, written } from "./numbers.js";

/** @type {Record<string, [number, number]>} */
const KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * The positions of a state's actions that stand out.
 * @type {(scene: Scene, state: number) => number[]}
 */
export const chosenIn = ({ found, read }, state) =>
  (found?.shares[state] ?? []).flatMap((ref, k) => (read(ref).n ? [k] : []));

/**
 * The nearest of the others in a direction.
 * @type {(from: Element, others: Element[], direction: [number, number]) => Element | undefined}
 */
function neighbour(from, others, [right, down]) {
  const here = from.getBoundingClientRect();
  const placed = others.map((other) => {
    const { x, y, width, height } = other.getBoundingClientRect();
    const [dx, dy] = [x - here.x + (width - here.width) / 2, y - here.y + (height - here.height) / 2];
    return { other, along: width && dx * right + dy * down, aside: Math.abs(dx * down + dy * right) };
  });
  return placed.filter(({ along }) => along > 4).sort((a, b) => a.along + 3 * a.aside - b.along - 3 * b.aside)[0]
    ?.other;
}

/** @type {(target: Element, value: Exact | undefined, scene: Scene, digits: number) => void} */
function writeValue(target, value, scene, digits) {
  const isCell = target instanceof HTMLElement;
  const { text, isRounded } = value ? written(value, scene, digits, isCell ? 19 : 9) : { text: "", isRounded: false };
  const [top, bottom] = text.split("/");
  if (isCell && bottom) target.replaceChildren(tag("span", {}, top), tag("i", {}, "/"), tag("span", {}, bottom));
  else target.textContent = (isRounded && (scene.view.fractions || scene.found?.caveat) ? "≈" : "") + text;
  target.classList.toggle("stacked", isCell && Boolean(bottom));
}

/** @type {(content: Content, change: Change) => Part} */
export function modelPart(content, change) {
  const drawing = typeset(content.drawing, "drawing");
  const caption = tag("figcaption");
  const places = /** @type {HTMLElement[]} */ ([...drawing.querySelectorAll("[data-state]")]);
  const choices = [...drawing.querySelectorAll("[data-choice]")];
  const digits = drawing.querySelector(".dense") ? 3 : 4;
  const choose = (/** @type {Element} */ place) => change({ state: Number(place.getAttribute("data-state")) });
  for (const place of places) {
    place.addEventListener("click", () => choose(place));
    place.addEventListener("keydown", (event) => {
      const next = event.key in KEYS && neighbour(place, places, KEYS[event.key]);
      if (!next) return;
      event.preventDefault();
      choose(next);
      /** @type {HTMLElement} */ (next).focus();
    });
  }
  return {
    element: tag("figure", { class: "model" }, drawing, caption),
    draw(scene) {
      const { found, read, view, track } = scene;
      const values = found?.values.map(read) ?? [];
      const largest = Math.max(...values.map((value) => Math.abs(toFloat(value))).filter(Number.isFinite), 1e-300);
      const chosen = content.states.map((_, state) => chosenIn(scene, state));
      for (const place of places) {
        const state = Number(place.dataset.state);
        const { name, actions, arrows } = content.states[state];
        const value = values.at(state);
        const heat = value ? Math.max(-1, Math.min(1, (content.sense * toFloat(value)) / largest)) || 0 : 0;
        const target = /** @type {Element} */ (place.querySelector(".value"));
        writeValue(target, value, scene, digits);
        place.style.setProperty("--tint", `rgb(${heat < 0 ? "226 112 74" : "58 143 205"} / ${0.3 * Math.abs(heat)})`);
        place.dataset.exact = value && !value.error && !found?.caveat ? asFraction(value) : "";
        place.tabIndex = state === view.state ? 0 : -1;
        place.ariaPressed = String(state === view.state);
        place.ariaLabel = [name, target.textContent, ...chosen[state].map((k) => actions[k])].join(", ");
        const marks = chosen[state].map((k) => tag(arrows[k] ? "b" : "span", {}, arrows[k] || actions[k]));
        place.querySelector(".actions")?.replaceChildren(...marks);
      }
      for (const choice of choices) {
        const [state, action] = (choice.getAttribute("data-choice") ?? "").split(" ").map(Number);
        choice.classList.toggle("chosen", chosen[state].includes(action));
      }
      const actions = track.mark === "best" ? "the best actions" : "the policy's actions";
      const shown = `${track.name}${scene.frame.title && `, ${scene.frame.title}`}`;
      const how = choices.length ? `Heavy lines are ${actions}.` : `Each state shows ${actions}.`;
      const paid = track.backups === null ? "" : ", then any reward";
      const labels = drawing.querySelector(".graph") ? ` Arrows give the ${content.weight}${paid}.` : "";
      caption.textContent = `${shown}. ${found?.shares.length ? how : ""}${labels} Decimals are rounded.`;
    },
  };
}

/** @type {(content: Content, scene: Scene) => (string | Node)[]} */
function whereabouts(content, { refusal, regions, frame, found, view, read }) {
  if (refusal === "outside") return ["This point is outside the model's domain. ", typeset(content.domainFormula)];
  if (refusal === "uncovered") return ["No formula holds at this point, so no number is shown."];
  if (refusal === "undecided") return ["This point is too close to a border to tell its side, so no number is shown."];
  const numbers = regions.map(({ region }) => region);
  const said = numbers.length > 1 ? `regions ${numbers.slice(0, -1).join(", ")} and ${numbers.at(-1)}` : "";
  if (content.sliders.length === 1 && found?.region === null) {
    const [{ label, marks }] = content.sliders;
    const mark = marks.find(({ value }) => exactly.compare(read(value), view.point[0].value) === 0);
    if (mark)
      return [tag("b", {}, "Breakpoint "), typeset(label), " = ", typeset(mark.formula), tag("em", {}, mark.changes)];
    if (!numbers.length) return ["No region's formulas hold at this point, so it was solved on its own."];
  }
  if (said) return [tag("b", {}, "On the border"), ` of ${said}.`];
  if (frame.cases.every(({ region }) => !region)) return [];
  const [{ region, policy, where }] = regions;
  return [tag("b", {}, `Region ${region} `), content.sliders.length > 1 ? policy : typeset(where)];
}

/**
 * The line that says where the sliders stand, or why there are no numbers.
 * @type {(content: Content) => Part}
 */
export function statusPart(content) {
  const element = tag("p", { class: content.sliders.length ? "status moving" : "status", role: "status" });
  const ifChanged = onChange();
  return {
    element,
    draw(scene) {
      const { refusal, regions, found, view } = scene;
      element.classList.toggle("refusal", Boolean(refusal));
      ifChanged([refusal, view.track, found?.when, found?.caveat, regions.map(({ when }) => when)], () =>
        element.replaceChildren(...whereabouts(content, scene), found?.caveat ? tag("em", {}, found.caveat) : ""),
      );
    },
  };
}
