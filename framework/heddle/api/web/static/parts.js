// What the views are made of: links, badges, bars, tables and filters.

import { queryOf } from "./api.js";
import { h } from "./dom.js";
import { number, words } from "./phrases.js";

const TONES = {
  good: ["succeeded", "finished", "active"],
  busy: ["running", "staging", "fetching"],
  slow: ["pending", "waiting", "suspended", "preempted", "draining", "set_aside", "reserved", "stopped"],
  bad: ["failed", "lost", "unreachable", "starved"],
};

/** All that a view shows follows from its address, so that any of them can be bookmarked or sent to someone. */
export const address = (view, query) => `#/${view}${queryOf(query)}`;
export const link = (text, view, query) => h("a", { href: address(view, query) }, text);
export const heading = (...content) => h("h1", { tabindex: -1 }, content);
export const empty = (...content) => h("p.empty", content);

export function badge(state, text = words(state)) {
  const tone = Object.keys(TONES).find((each) => TONES[each].includes(state));
  return h("span.badge", { "data-tone": tone }, text);
}

/** Stretches of [kind, from, to], the first lowest. Its figures always stand beside it, so it is not read aloud. */
export function bar(whole, stretches, mark) {
  const percent = (value) => `${(whole ? Math.min(1, Math.max(0, value / whole)) * 100 : 0).toFixed(2)}%`;
  return h(
    "svg.bar",
    { "aria-hidden": "true" },
    [["track", 0, whole], ...stretches].map(([kind, from, to]) =>
      h(`rect.${kind}`, { x: percent(from), width: percent(Math.min(to, whole) - from), y: "20%", height: "60%" }),
    ),
    mark > 0 && h("rect.guaranteed", { x: percent(mark), width: 2, height: "100%" }),
  );
}

export function legend(kinds) {
  const entries = Object.entries(kinds).map(([kind, text]) => h("li", h(`span.swatch.${kind}`), text));
  return h("ul.legend", { "aria-hidden": "true" }, entries);
}

export function progress({ total, succeeded, failed, running, waiting }) {
  const ended = succeeded + failed;
  const rest = Object.entries({ running, waiting, failed }).filter(([, count]) => count);
  const text = [`${number(succeeded)}/${number(total)} done`, ...rest.map(([name, n]) => `${number(n)} ${name}`)];
  return [
    bar(total, [
      ["succeeded", 0, succeeded],
      ["failed", succeeded, ended],
      ["used", ended, ended + running],
    ]),
    h("small", text.join(" · ")),
  ];
}

export function table(name, columns, rows) {
  const head = h(
    "tr",
    columns.map((column) => h("th", { scope: "col" }, column)),
  );
  // It takes focus so that a keyboard can scroll it on a narrow screen.
  const frame = { role: "group", "aria-label": name, tabindex: 0 };
  return h("div.table", frame, h("table", { "aria-label": name }, h("thead", head), h("tbody", rows)));
}

export function facts(pairs) {
  const stated = Object.entries(pairs).filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    stated.map(([name, value]) => h("div", { "data-key": name }, h("dt", name), h("dd", value))),
  );
}

/** Links to the first page and the next, where those are others than this. */
export function pager(view, query, next) {
  const first = Boolean(query.cursor) && link("First page", view, { ...query, cursor: null });
  const further = Boolean(next) && link("Next page", view, { ...query, cursor: next });
  return (first || further) && h("nav.pager", { "aria-label": "Pages" }, first, further);
}

/** A form whose fields become the view's query, beside those that are `fixed`. */
export function filters(view, fixed, ...fields) {
  const apply = (event) => {
    event.preventDefault();
    const typed = [...new FormData(event.currentTarget)].map(([name, value]) => [name, value.trim()]);
    location.hash = address(view, { ...fixed, ...Object.fromEntries(typed) });
  };
  const form = { "data-key": view, role: "search", onsubmit: apply };
  return h("form.filters", form, fields, h("button", "Show"));
}

export function choice(label, name, chosen, options) {
  const items = options.map(([value, text = value]) => h("option", { value, selected: value === chosen }, text));
  const onchange = (event) => event.target.form.requestSubmit();
  return h("label", h("span", label), h("select", { name, onchange }, items));
}

export function field(label, name, value) {
  return h("label", h("span", label), h("input", { name, value, size: 14, autocapitalize: "off" }));
}
