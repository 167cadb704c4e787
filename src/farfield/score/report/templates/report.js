"use strict";
const sets = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

// Strings become text nodes, so nothing from a transcript is ever parsed as HTML.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const fixed = (value) => (value === null ? "\u2013" : value.toFixed(1));
const signed = (value) => (value === null ? "\u2013" : (value > -0.05 ? "+" : "-") + fixed(Math.abs(value)));

function fill(select, names, chosen) {
  select.replaceChildren(...names.map((name, i) => new Option(name, i)));
  select.selectedIndex = chosen;
}

// A change of set keeps the chosen systems where the new set has them.
function connect(setSelect, rowSelects, show) {
  const refresh = () => show(sets[setSelect.selectedIndex], ...rowSelects.map((select) => select.selectedIndex));
  fill(setSelect, sets.map((set) => set.name), 0);
  setSelect.onchange = () => {
    const set = sets[setSelect.selectedIndex];
    const labels = set.rows.map((row) => row.label);
    const kept = rowSelects.map((select) => labels.indexOf(select.selectedOptions[0]?.label));
    rowSelects.forEach((select, i) => fill(select, labels, (kept.includes(-1) ? set.start : kept)[i]));
    refresh();
  };
  rowSelects.forEach((select) => (select.onchange = refresh));
  setSelect.onchange();
}

function gapBetween(group, a, b) {
  const [value, low, high, p, detectable, verdict] = group.gaps[`${Math.min(a, b)},${Math.max(a, b)}`];
  const negated = (number) => (number === null ? null : -number);
  const gap = a < b ? { value, low, high } : { value: negated(value), low: negated(high), high: negated(low) };
  return { ...gap, p, detectable, verdict };
}

function track(gap, reach) {
  const node = element("div", gap.verdict === "real" ? "track real" : "track");
  const place = (className, from, to) => {
    const mark = node.appendChild(element("span", className));
    mark.style.left = `${50 + (48 * from) / reach}%`;
    if (to !== undefined) mark.style.width = `${(48 * (to - from)) / reach}%`;
  };
  if (gap.low !== null) place("bar", gap.low, gap.high);
  if (gap.value !== null) place("dot", gap.value);
  return node;
}

function verdictSentence(set, gap, a, b) {
  const [better, worse] = (gap.value <= 0 ? [a, b] : [b, a]).map((row) => element("b", "", set.rows[row].label));
  if (gap.verdict === "untested") return ["This set is too small to test the gap."];
  if (gap.verdict === "real") return [better, " beats ", worse, ` by ${fixed(Math.abs(gap.value))} points, and the gap is real.`];
  return [`The gap is within noise. For this pair, ${set.name} can detect about ${fixed(gap.detectable)} points.`];
}

function showComparison(set, a, b) {
  if (a === b) {
    byId("compare-verdict").textContent = set.rows.length > 1 ? "Pick two different systems." : "This set has one system.";
    byId("compare-table").replaceChildren();
    return;
  }
  const gaps = set.classes.map((group) => gapBetween(group, a, b));
  const reach = Math.max(0.1, ...gaps.flatMap((gap) => [gap.value, gap.low, gap.high].map(Math.abs)));
  const rows = set.classes.map((group, i) => {
    const gap = gaps[i];
    const interval = gap.low === null ? "" : `${signed(gap.low)} to ${signed(gap.high)}`;
    const tone = gap.verdict === "real" ? " strong" : "";
    return element("tr", "",
      element("td", "label", group.name),
      element("td", "figure" + tone, signed(gap.value) + (group.thin ? "*" : ""), element("small", "", interval)),
      element("td", "", track(gap, reach)),
      element("td", "label" + tone, gap.verdict),
      ...[fixed(group.wer[a]), fixed(group.wer[b]), gap.p === null ? "\u2013" : gap.p < 0.001 ? "<0.001" : gap.p.toFixed(3),
        group.words.toLocaleString("en")].map((text) => element("td", "figure", text)));
  });
  const header = ["Class", "Gap", "\u2190 A better | B better \u2192", "Verdict", "A", "B", "p", "Words"];
  const kinds = ["label", "figure", "", "label"];
  byId("compare-table").replaceChildren(
    element("thead", "", element("tr", "", ...header.map((name, i) => element("th", kinds[i] ?? "figure", name)))),
    element("tbody", "", ...rows));
  byId("compare-verdict").replaceChildren(...verdictSentence(set, gaps.at(-1), a, b));
}

function colouredWords(alignment) {
  return element("div", "words", ...alignment.map(([said, guess]) => {
    if (said === guess) return element("span", "", said);
    const kind = !said ? "ins" : !guess ? "del" : "sub";
    return element("span", kind, element("span", "", said || "\u2014"), element("span", "", guess || "\u2014"));
  }));
}

function card(title, pairs) {
  const items = pairs.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]);
  return element("div", "card", element("h3", "", title), items.length ? element("dl", "", ...items) : "None.");
}

function showRow(set, index) {
  const row = set.rows[index];
  const facts = Object.entries(row.facts).map(([title, items]) => [title, Object.entries(items)]);
  byId("facts").replaceChildren(...facts.filter(([, pairs]) => pairs.length).map(([title, pairs]) => card(title, pairs)));
  byId("confusions").replaceChildren(...Object.entries(row.confusions).map(([kind, items]) =>
    card(kind[0].toUpperCase() + kind.slice(1),
      items.map(([said, guess, count]) => [[said, guess].filter(Boolean).join(" \u2192 "), String(count)]))));
  const worst = row.worst.map((segment) => element("div", "take",
    element("div", "", element("b", "", segment.id), element("small", "", segment.about)), colouredWords(segment.alignment)));
  byId("worst").replaceChildren(...(worst.length ? worst : ["No errors."]));
}

connect(byId("compare-set"), [byId("compare-a"), byId("compare-b")], showComparison);
connect(byId("inspect-set"), [byId("inspect-row")], showRow);
for (const node of document.querySelectorAll("[data-alignment]")) node.append(colouredWords(JSON.parse(node.dataset.alignment)));
