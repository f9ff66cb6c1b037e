/**
 * The view, kept in the address. A page of its own uses the part after #. Inside another document that part names a
 * section, so the view goes in the query, under the page's name.
 */
import { breakpointsOf, released, settingFrom } from "./borders.js";
import { asTyped, exactly } from "./numbers.js";

const WAIT = 200; // milliseconds; browsers limit how often an address may change

/** @type {(content: Content) => View} */
function firstView(content) {
  const point = content.sliders.map(({ start }) => ({ value: exactly.read(start) }));
  const frame = Math.min(1, content.tracks[0].frames.length - 1);
  return { point, track: 0, frame, state: content.first, across: 0, up: 1, fractions: false };
}

/**
 * A view's settings by key. The dash keeps the other keys apart from the parameters' names.
 * @type {(content: Content, view: View) => [string, string][]}
 */
function entriesOf(content, { point, ...choices }) {
  /** @type {[string, string][]} */
  const values = point.map(({ value }, i) => [content.sliders[i].name, asTyped(value).replace("≈", "~")]);
  return values.concat(Object.entries(choices).map(([key, choice]) => [`show-${key}`, String(Number(choice))]));
}

/**
 * @param {Content} content
 * @param {string} name
 */
export function addressOf(content, name) {
  const [part, prefix] = name ? /** @type {const} */ (["search", `${name}.`]) : /** @type {const} */ (["hash", ""]);
  const usual = new Map(entriesOf(content, firstView(content)));
  const isNotebook = Boolean(document.getElementById("jupyter-config-data"));
  let pending = 0;

  /** @returns {View} */
  function read() {
    const [given, view] = [new URLSearchParams(location[part].slice(1)), firstView(content)];
    const choice = (/** @type {Exclude<keyof View, "point">} */ key, /** @type {number} */ count) => {
      const index = Number(given.get(`${prefix}show-${key}`) ?? view[key]);
      return Number.isInteger(index) && index >= 0 && index < count ? index : 0;
    };
    const texts = content.sliders.map((slider) => given.get(prefix + slider.name) ?? "");
    view.point = view.point.map((start, i) => settingFrom(texts[i], []) ?? start);
    const landed = texts.findIndex((text) => text.startsWith("~"));
    const setting = landed >= 0 && settingFrom(texts[landed], breakpointsOf(content, view.point, landed));
    if (setting) view.point = view.point.map(released).with(landed, setting);
    view.track = choice("track", content.tracks.length);
    view.frame = choice("frame", content.tracks[view.track].frames.length);
    view.state = choice("state", content.states.length);
    view.across = choice("across", texts.length);
    view.up = choice("up", Math.max(texts.length, 2));
    if (view.up === view.across) view.up = Number(!view.across);
    view.fractions = Boolean(choice("fractions", 2));
    return view;
  }

  /** @param {View} view */
  function write(view) {
    const url = new URL(location.href);
    const keyOf = (/** @type {string} */ key) => encodeURIComponent(prefix + key);
    const keys = [...usual.keys()].map(keyOf);
    const pairs = url[part].slice(1).split("&");
    const others = pairs.filter((pair) => pair && !keys.includes(pair.split("=")[0]));
    const own = entriesOf(content, view).filter(([key, value]) => value !== usual.get(key));
    url[part] = [...others, ...own.map(([key, value]) => `${keyOf(key)}=${value}`)].join("&");
    try {
      history.replaceState(history.state, "", url);
    } catch {
      // A sandboxed frame has no address of its own.
    }
  }

  return {
    read,
    keep(/** @type {View} */ view) {
      clearTimeout(pending);
      if (!isNotebook) pending = setTimeout(write, WAIT, view);
    },
  };
}
