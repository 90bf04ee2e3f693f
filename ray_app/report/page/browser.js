// The item browser. Text from articles and models only ever becomes text nodes.
"use strict";

const PAGE_SIZE = 25;
const byId = (id) => document.getElementById(id);
const { runs, items } = JSON.parse(byId("index").textContent);
const letter = (place) => (place >= 0 && place < 26 ? String.fromCharCode(65 + place) : "?");
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const filters = [];
let matches = items;
let page = 0;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function addMenu(name, values) {
  const menu = element("select", "", new Option("any", ""), ...values.map((value, place) => new Option(value, place)));
  menu.name = name;
  menu.addEventListener("change", refilter);
  byId("filters").append(element("label", "", name, menu));
  return menu;
}

function addFilter(name, valueOf) {
  const values = [...new Set(items.map(valueOf))].filter(Boolean).sort();
  if (!values.length || items.every((item) => valueOf(item) === values[0])) return;
  const menu = addMenu(name, values);
  filters.push((item) => !menu.value || valueOf(item) === values[menu.value]);
}

function addOutcomeFilter() {
  const outcomes = [...new Set(items.flatMap((item) => item.outcomes))].sort();
  const outcome = addMenu("outcome", outcomes);
  const model = addMenu("of model", runs);
  filters.push((item) => {
    const among = model.value ? [item.outcomes[model.value]] : item.outcomes;
    return !outcome.value || among.includes(outcomes[outcome.value]);
  });
}

function refilter() {
  const words = folded(byId("search").value).split(/\s+/).filter(Boolean);
  const textOf = (item) =>
    (item.text ??= folded([item.id, item.doi, item.facets.topic, item.question, ...item.options].join("\n")));
  matches = items.filter((item) => filters.every((keeps) => keeps(item)) && words.every((w) => textOf(item).includes(w)));
  showPage(0);
}

function showPage(number) {
  page = number;
  const start = page * PAGE_SIZE;
  const shown = matches.slice(start, start + PAGE_SIZE);
  byId("list").replaceChildren(...shown.map(entry));
  byId("found").textContent = shown.length
    ? `${start + 1} to ${start + shown.length} of ${matches.length} items`
    : "No item matches.";
  byId("previous").disabled = page === 0;
  byId("next").disabled = start + PAGE_SIZE >= matches.length;
}

function entry(item) {
  const right = item.outcomes.filter((outcome) => outcome === "right").length;
  const facts = [item.id, item.facets.topic, item.facets.difficulty, runs.length && `${right} of ${runs.length} right`];
  const summary = element("summary", "", item.question, element("span", "note", facts.filter(Boolean).join(" · ")));
  const made = element("details", "item", summary);
  const fill = async () => {
    try {
      made.append(body(item, await unpack(item.parcel)));
      scrollToMark(made.querySelector("mark.supports") ?? made.querySelector("mark"));
    } catch (error) {
      made.append(element("p", "wrong", `This item could not be opened: ${error}`));
    }
  };
  made.addEventListener("toggle", fill, { once: true });
  return made;
}

function unpack(number) {
  const bytes = Uint8Array.from(atob(byId(`parcel-${number}`).textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function scrollToMark(mark) {
  if (mark) mark.parentElement.scrollTop = mark.offsetTop - 60;
}

function body(item, parcel) {
  const detail = parcel.items[item.place];
  // Evidence counts Unicode characters, where a JavaScript string counts 16-bit units.
  const characters = Array.from(parcel.documents[detail.document]).slice(0, detail.length);
  const article = element("div", "document", ...highlighted(characters, detail.evidence, item.answer));
  article.tabIndex = 0;
  const versions = detail.stems.filter((stem) => stem.question !== item.question);
  const left = element(
    "div",
    "",
    element("ol", "", ...item.options.map((_, place) => option(item, detail, place, article))),
    !item.answer.length && element("p", "correct", "No option is correct."),
    detail.principle && element("p", "note", `Principle: ${detail.principle}`),
    ...versions.map((stem) => element("p", "note", `Stem of round ${stem.round}: ${stem.question}`)),
    element("p", "note", [item.doi, detail.licence].filter(Boolean).join(" · ")),
    runs.length && element("h4", "", "Replies"),
    ...runs.map((run, place) => reply(run, item.outcomes[place], detail.replies[place])),
  );
  return element("div", "body", left, characters.length && article);
}

function option(item, detail, place, article) {
  const correct = item.answer.includes(place);
  const notes = [
    correct ? "correct" : (detail.kinds[place] ?? "distractor").replaceAll("_", " "),
    detail.passed_blind[place] === false && "did not pass the blind check",
    detail.reviewed[place] && "confirmed by a person",
  ];
  const mark = [...article.querySelectorAll("mark")].find((each) => each.dataset.options.includes(letter(place)));
  const button = mark && element("button", "", "evidence");
  button?.addEventListener("click", () => scrollToMark(mark));
  const note = element("span", "note", ` (${notes.filter(Boolean).join("; ")})`);
  return element("li", correct && "correct", item.options[place], note, button);
}

function reply(run, outcome, given) {
  const chosen = given?.answer && (given.answer.map(letter).join(", ") || "None");
  const verdict = element("span", outcome, chosen ? `${chosen} (${outcome})` : outcome);
  return element("div", "reply", `${run}: `, verdict, given?.reply && element("pre", "", given.reply));
}

// Ranges may overlap, so the text is cut at every end of every one.
function highlighted(characters, evidence, answer) {
  const spans = evidence.flatMap((ranges, place) => ranges.map((range) => ({ ...range, place })));
  const ends = new Set([0, characters.length, ...spans.flatMap((span) => [span.start, span.end])]);
  const cuts = [...ends].filter((cut) => cut >= 0 && cut <= characters.length).sort((a, b) => a - b);
  const letters = (among) => [...new Set(among.map((span) => letter(span.place)))].join(" ");
  return cuts.slice(1).map((end, before) => {
    const text = characters.slice(cuts[before], end).join("");
    const covering = spans.filter((span) => span.start <= cuts[before] && end <= span.end);
    if (!covering.length) return text;
    const mark = element("mark", covering.some((span) => answer.includes(span.place)) && "supports", text);
    mark.dataset.options = letters(covering);
    mark.dataset.ends = letters(covering.filter((span) => span.end === end));
    return mark;
  });
}

for (const facet of Object.keys(items[0].facets).sort((a, b) => (b === "subset") - (a === "subset"))) {
  addFilter(facet, (item) => item.facets[facet]);
}
addFilter("correct options", (item) => String(item.answer.length));
if (runs.length) addOutcomeFilter();
byId("search").addEventListener("input", refilter);
byId("previous").addEventListener("click", () => showPage(page - 1));
byId("next").addEventListener("click", () => showPage(page + 1));
refilter();
