import { action, element, nextEvidence } from "./dom.js";

const SCALES = {
  correctness: ["Is the benchmark's answer right?", "wrong", "debatable", "right"],
  clarity: ["Is the question clear?", "unclear", "passable", "clear"],
  distractors: ["Are the wrong options plausible, yet wrong?", "poor", "fair", "good"],
};
const letter = (place) => String.fromCharCode(65 + place);

// `draft` holds what has been picked and not yet sent; `redraw` shows it.
export function sampleView(state, send, draft, redraw) {
  const card = state.card;
  const progress = `${state.decided} rated, ${state.remaining} to go`;
  const back = action("U", "Rate the last one again", () => send("undo"), { enabled: state.can_undo });
  if (!card) {
    const note = "Your ratings are saved. The results are printed when the server is stopped.";
    return { progress, body: [element("h1", "", "You have rated the whole sample"), element("p", "", note)], actions: [back] };
  }
  const view = card.given === null ? answering(card, send, draft, redraw) : grading(card, send, draft, redraw);
  return { ...view, progress, actions: [...view.actions, back] };
}

function answering(card, send, draft, redraw) {
  const chosen = (draft.chosen ??= new Set());
  const toggle = (place) => () => {
    if (!chosen.delete(place)) chosen.add(place);
    redraw();
  };
  const submit = () => send("answer", { id: card.item_id, answer: [...chosen] }, "Answer saved");
  return {
    body: [
      element("p", "faint", "Answer from the article. One, several or none of the options may be correct."),
      element("h1", "", card.question),
      ...card.options.map((text, place) => action(letter(place), text, toggle(place), { style: "choice", pressed: chosen.has(place) })),
    ],
    actions: [action("Enter", chosen.size ? "Submit answer" : "Submit: none is correct", submit, { style: "main" })],
  };
}

function grading(card, send, draft, redraw) {
  const grades = (draft.grades ??= {});
  const current = Object.keys(SCALES).find((name) => !grades[name]);
  const option = (text, place) =>
    element(
      "li",
      "",
      element("span", `tag ${card.label.includes(place) ? "good" : "bad"}`, card.label.includes(place) ? "correct" : "wrong"),
      `${letter(place)}. ${text}`,
      card.given.includes(place) && element("strong", "", " (your pick)"),
    );
  const scale = ([name, [question, ...levels]]) => {
    const pick = (grade) => () => {
      grades[name] = grade;
      redraw();
    };
    const buttons = levels.map((level, place) =>
      action(name === current && String(place + 1), level, pick(place + 1), { pressed: grades[name] === place + 1 }),
    );
    return [element("h2", name === current ? "current" : "", question), element("div", "row", buttons)];
  };
  const clear = () => {
    draft.grades = {};
    redraw();
  };
  return {
    body: [
      element("p", "faint", "The benchmark's labels, with their evidence highlighted."),
      element("h1", "", card.question),
      element("ul", "", card.options.map(option)),
      ...Object.entries(SCALES).flatMap(scale),
    ],
    actions: [
      action("Enter", "Save ratings", () => send("grade", { id: card.item_id, grades }, "Ratings saved"), { style: "main", enabled: !current }),
      action("X", "Clear", clear),
      action("E", "Evidence", nextEvidence),
    ],
    takesComment: true,
  };
}
