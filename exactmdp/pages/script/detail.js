/** The chosen state: its value and formula, and each action's backup with the numbers put in. */
import { menu, onChange, tag, typeset } from "./elements.js";
import { chosenIn } from "./model.js";
import { written } from "./numbers.js";

/** @type {(value: Exact, scene: Scene, afterRounding?: boolean) => string} */
function equalTo(value, scene, afterRounding = false) {
  const { text, isRounded } = written(value, scene, 5, 400);
  return `${isRounded || afterRounding ? "≈" : "="}\u00a0${text}`;
}

/** @type {(numbers: (string | Slot)[], found: Case, scene: Scene) => { text: string, isRounded: boolean }} */
function putIn(numbers, found, scene) {
  let [text, isRounded] = ["", false];
  for (const part of numbers) {
    if (typeof part === "string") {
      text += part;
      continue;
    }
    const [kind, index] = part;
    const ref = kind === "number" ? index : (kind === "gain" ? found.values : found.ahead)[index];
    const number = written(scene.read(ref), scene);
    text += number.text.startsWith("−") && /[^(]$/.test(text) ? `(${number.text})` : number.text;
    isRounded ||= number.isRounded;
  }
  return { text, isRounded };
}

/** @type {(content: Content, change: Change) => Part} */
export function detailPart(content, change) {
  const names = content.states.map(({ name }) => name);
  const states = menu("State", names, (state) => change({ state }));
  const [value, formula] = [tag("span", { class: "result" }), tag("div", { class: "closed" })];
  const [backups, note] = [tag("div", { class: "backups" }), tag("p", { class: "note" })];
  const where = tag("details", { class: "where" });
  const [ifFormulaChanged, ifStateChanged] = [onChange(), onChange()];
  /** @type {Record<"element" | "q" | "badge" | "numbers", HTMLElement>[]} */
  let rows = [];

  const backupsOf = (/** @type {Track} */ track, /** @type {number} */ state) =>
    track.backups === null ? [] : content.backups[track.backups][state];

  /** @param {Scene} scene */
  function layOut({ track, view, found }) {
    const { actions, arrows } = content.states[view.state];
    rows = (found?.ahead.length ? backupsOf(track, view.state) : []).map(({ equation }, k) => {
      const [q, badge] = [tag("span", { class: "q" }), tag("span", { class: "badge" })];
      const numbers = tag("div", { class: "numbers" });
      const name = tag("b", {}, arrows[k] === actions[k] ? arrows[k] : `${arrows[k]} ${actions[k]}`);
      const head = actions[k] ? tag("div", { class: "head" }, name, q, badge) : "";
      return { element: tag("div", { class: "backup" }, head, typeset(equation), numbers), q, badge, numbers };
    });
    backups.replaceChildren(...rows.map(({ element }) => element));
  }

  /** @type {(scene: Scene, found: Case) => void} */
  function fillIn(scene, found) {
    const { view, track, read } = scene;
    const chosen = chosenIn(scene, view.state);
    for (const [k, row] of rows.entries()) {
      const isMixed = track.mark === "taken" && chosen.length > 1;
      const isOnly = !isMixed && (chosen.includes(k) || rows.length === 1);
      const ref = found.q[view.state]?.[k] ?? (isOnly ? found.values[view.state] : undefined);
      const sum = putIn(backupsOf(track, view.state)[k].numbers, found, scene);
      const share = isMixed ? ` with probability ${written(read(found.shares[view.state][k]), scene).text}` : "";
      const mark = chosen.length > 1 && !isMixed ? `tied for ${track.mark}` : track.mark + share;
      const result = ref === undefined ? "" : equalTo(read(ref), scene, sum.isRounded);
      row.element.classList.toggle("chosen", chosen.includes(k));
      row.badge.textContent = chosen.includes(k) ? mark : found.switches[view.state] === k ? "better: taken next" : "";
      row.q.textContent = ref === undefined ? "" : `Q ${equalTo(read(ref), scene)}`;
      row.numbers.textContent = `${sum.isRounded ? "≈" : "="}\u00a0${sum.text} ${result}`;
    }
  }

  const heading = tag("h3", {}, tag("label", {}, "State ", states), value);
  return {
    element: tag("section", { class: "detail" }, heading, formula, backups, note),
    draw(scene) {
      const { view, track, frame, found, regions, read } = scene;
      const general = regions[0]?.formulas[view.state];
      states.selectedIndex = view.state;
      value.textContent = found ? `${track.quantity} ${equalTo(read(found.values[view.state]), scene)}` : "";
      ifFormulaChanged([general, regions[0]?.where, track.quantity], () => {
        where.replaceChildren(tag("summary", {}, "Where this holds"), typeset(regions[0]?.where ?? ""));
        where.hidden = !regions[0]?.where;
        formula.replaceChildren(...(general ? [tag("p", {}, `${track.quantity} = `, typeset(general)), where] : []));
      });
      ifStateChanged([view.track, view.state, found?.ahead.length], () => layOut(scene));
      if (found) fillIn(scene, found);
      const isTerminal = track.backups !== null && !content.states[view.state].actions.length;
      const remarks = `${frame.note} ${found?.warnings[view.state] ?? ""}`.trim();
      note.textContent = isTerminal ? "This state is terminal." : rows.length ? remarks : "";
    },
  };
}
