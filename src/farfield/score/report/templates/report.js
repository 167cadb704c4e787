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

// The address holds every choice, as in #set=OE&a=sdm&b=ds8&at=compare, and the page is drawn from it alone.
const parse = (hash) => new URLSearchParams(hash.includes("=") ? hash.slice(1) : { at: hash.slice(1) });
const choices = () => parse(location.hash);

function choose(changes) {
  const next = choices();
  for (const [key, value] of changes) next.set(key, value);
  if (String(next) !== String(choices())) history.pushState(null, "", `#${next}`);
  draw();
}

function fill(id, options, chosen) {
  byId(id).replaceChildren(...options.map((option) => new Option(option.label ?? option.name, option.name)));
  byId(id).selectedIndex = chosen;
}

// Fills a section's pickers, and gives their rows. A choice that this set lacks stays in the address for the next.
function chosenRows(section, set, pickers) {
  const wanted = pickers.map((id) => choices().get(byId(id).name));
  const found = wanted.map((name) => set.rows.findIndex((row) => row.name === name));
  const spare = set.start.filter((row) => !found.includes(row));
  const rows = found.map((row) => (row >= 0 ? row : (spare.shift() ?? set.start[0])));
  const absent = wanted.filter((name, i) => name !== null && found[i] < 0);
  byId(`${section}-absent`).textContent = absent.length ? `${set.name} has no ${absent.join(" and no ")}.` : "";
  fill(`${section}-set`, sets, sets.indexOf(set));
  pickers.forEach((id, i) => fill(id, set.rows, rows[i]));
  return rows;
}

// Figures come as the text that the tables show, so the reverse of a gap only has its signs turned.
function gapBetween(group, a, b) {
  const [value, low, high, p, detectable, verdict] = group.gaps[`${Math.min(a, b)},${Math.max(a, b)}`];
  const negated = (text) => text.replace(/^[+-]/, (sign) => (sign === "+" ? "-" : "+"));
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
  if (isFinite(gap.low)) place("bar", gap.low, gap.high);
  if (isFinite(gap.value)) place("dot", gap.value);
  return node;
}

function verdictSentence(set, gap, a, b) {
  const [better, worse] = (gap.value <= 0 ? [a, b] : [b, a]).map((row) => element("b", "", set.rows[row].label));
  if (gap.verdict === "untested") return ["This set is too small to test the gap."];
  if (gap.verdict === "real") return [better, " beats ", worse, ` by ${gap.value.slice(1)} points, and the gap is real.`];
  return [`The gap is within noise. For this pair, ${set.name} can detect about ${gap.detectable} points.`];
}

function showComparison(set, a, b) {
  if (a === b) {
    byId("compare-verdict").textContent = set.rows.length > 1 ? "Pick two different systems." : "This set has one system.";
    byId("compare-table").replaceChildren();
    return;
  }
  const gaps = set.classes.map((group) => gapBetween(group, a, b));
  const reach = Math.max(0.1, ...gaps.flatMap((gap) => [gap.value, gap.low, gap.high].filter(isFinite).map(Math.abs)));
  const rows = set.classes.map((group, i) => {
    const gap = gaps[i];
    const interval = isFinite(gap.low) ? `${gap.low} to ${gap.high}` : "";
    const tone = gap.verdict === "real" ? " strong" : "";
    return element("tr", "",
      element("td", "label", group.name),
      element("td", "figure" + tone, gap.value + (group.thin ? "*" : ""), element("small", "", interval)),
      element("td", "", track(gap, reach)),
      element("td", "label" + tone, gap.verdict),
      ...[group.wer[a], group.wer[b], gap.p, group.words.toLocaleString("en")].map((text) => element("td", "figure", text)));
  });
  const header = ["Class", "Gap", "\u2190\u00a0A\u00a0better\u2003B\u00a0better\u00a0\u2192", "Verdict", "A", "B", "p", "Words"];
  const kinds = ["label", "figure", "", "label"];
  byId("compare-table").replaceChildren(
    element("thead", "", element("tr", "", ...header.map((name, i) => element("th", kinds[i] ?? "figure", name)))),
    element("tbody", "", ...rows));
  byId("compare-verdict").replaceChildren(...verdictSentence(set, gaps[0], a, b));
}

function colouredWords(alignment) {
  return element("div", "words", ...alignment.map(([said, guess]) => {
    if (said === guess) return element("span", "", said);
    const kind = !said ? "ins" : !guess ? "del" : "sub";
    return element("span", kind, element("span", "", said || "\u2014"), element("span", "", guess || "\u2014"));
  }));
}

function card([title, lines]) {
  const items = lines.flatMap(([name, value, depth = 0]) => {
    const term = element("dt", value ? "" : "strong", name);
    term.style.paddingLeft = `${0.8 * depth}rem`;
    return [term, element("dd", "", value)];
  });
  const heading = element("h3", "", title[0].toUpperCase() + title.slice(1));
  return element("div", "card", heading, items.length ? element("dl", "", ...items) : "None.");
}

function showRow(set, index) {
  const row = set.rows[index];
  byId("facts").replaceChildren(...row.facts.map(card));
  byId("settings").replaceChildren(...row.settings.map(card));
  byId("confusions").replaceChildren(...Object.entries(row.confusions).map(([kind, items]) =>
    card([kind, items.map(([said, guess, count]) => [[said, guess].filter(Boolean).join(" \u2192 "), String(count)])])));
  const worst = row.worst.map((segment) => element("div", "take",
    element("div", "", element("b", "", segment.id), element("small", "", segment.about)), colouredWords(segment.alignment)));
  byId("worst").replaceChildren(...(worst.length ? worst : ["No errors."]));
}

function draw() {
  const set = sets.find((one) => one.name === choices().get("set")) ?? sets[0];
  if (byId("compare")) showComparison(set, ...chosenRows("compare", set, ["compare-a", "compare-b"]));
  if (byId("inspect")) showRow(set, ...chosenRows("inspect", set, ["inspect-row"]));
}

const goToSection = () => byId(choices().get("at"))?.scrollIntoView();

document.addEventListener("change", ({ target }) => {
  // What the section showed by default becomes a choice too, so that it is kept in another set.
  const section = target.closest("section");
  const pickers = [...section.querySelectorAll("select")].filter((one) => one === target || !choices().has(one.name));
  choose([...pickers.map((one) => [one.name, one.value]), ["at", section.id]]);
});

document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  choose(parse(link.hash));
  goToSection();
});

document.addEventListener("play", ({ target }) => {
  for (const audio of document.querySelectorAll("audio")) if (audio !== target) audio.pause();
}, { capture: true });

window.addEventListener("popstate", draw);
for (const node of document.querySelectorAll("[data-alignment]")) node.append(colouredWords(JSON.parse(node.dataset.alignment)));
draw();
goToSection();
