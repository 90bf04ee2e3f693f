import { action, element, nextEvidence } from "./dom.js";

const SUBSETS = {
  A: "Recall: a correct option is stated in the article.",
  B: "Inference: a correct option follows from the findings.",
  C: "Conclusion: a correct option is supported by the results. The Discussion is withheld.",
};
const VERDICTS = { accept: "accepted it", reject: "rejected it", discard: "discarded the item" };

export function queueView(state, send) {
  const card = state.card;
  const undo = action("U", "Undo", () => send("undo", {}, "Undone"), { enabled: state.can_undo });
  const progress = `${state.decided} decided, ${state.remaining} to go (${state.needed} needed by a held item)`;
  if (!card) {
    const revisit = action("V", `Revisit ${state.skipped} skipped`, () => send("revisit"), { enabled: state.skipped > 0 });
    return { progress, body: finished(state), actions: [revisit, action("N", "Look again", () => send("state")), undo] };
  }
  const seen = card.opposed.map((decision) => decision.id);
  const decide = (verdict, note) => () => send("decide", { id: card.option_id, verdict, seen }, note);
  return {
    progress,
    body: [...optionUnderReview(card), ...opinions(card), ...otherOptions(card)],
    actions: [
      action("A", "Accept", decide("accept", "Accepted and saved"), { style: "good" }),
      action("R", "Reject", decide("reject", "Rejected and saved"), { style: "bad" }),
      action("D", "Discard item", decide("discard", "Item discarded and saved")),
      action("S", "Skip", () => send("skip", { id: card.option_id }, "Skipped")),
      undo,
      action("E", "Evidence", nextEvidence, { enabled: card.document.some((part) => part.evidence) }),
    ],
    takesComment: true,
  };
}

function finished(state) {
  if (state.remaining) {
    return [element("h1", "", "Nothing more for you just now"), element("p", "", "You skipped the rest, or another reviewer has them open.")];
  }
  return [
    element("h1", "", "No option is waiting"),
    element("p", "", "Every decision is saved. They take effect the next time that the benchmark is built."),
  ];
}

function optionUnderReview(card) {
  const label = card.correct ? "a correct answer" : "a wrong answer";
  const kind = card.kind ? ` (${card.kind.replaceAll("_", " ")})` : "";
  const stakes =
    card.decisions_needed === null
      ? "The item does not need this option just now."
      : card.decisions_needed === 1
        ? "Accepting this frees the item."
        : `The item needs this and ${card.decisions_needed - 1} more.`;
  return [
    element("p", "faint", card.title, card.doi && ` · ${card.doi}`),
    element("h1", "", card.question),
    element(
      "div",
      `box ${card.correct ? "good" : "bad"}`,
      element("strong", "", `Labelled as ${label}${kind}`),
      element("p", "text", card.option),
    ),
    element("p", "", element("strong", "", `Accept if it clearly is ${label}; reject if not. `), stakes),
    element("p", "faint", SUBSETS[card.subset], card.principle && ` Principle: ${card.principle}`),
    !card.document.some((part) => part.evidence) && element("p", "faint", "This option comes from the Discussion, so nothing is highlighted."),
  ];
}

function opinions(card) {
  const said = (who, what) => element("li", "", element("strong", "", `${who} `), what);
  const models = [...new Set(card.votes.map((vote) => vote.model))];
  const tally = (model) => {
    const votes = card.votes.filter((vote) => vote.model === model && vote.keep !== null);
    return `${model} ${votes.filter((vote) => vote.keep).length}/${votes.length}`;
  };
  const dissent = card.votes.filter((vote) => vote.keep === false);
  const reasons = new Map(dissent.map((vote) => [vote.model + vote.reason, vote]));
  const people = [
    ...card.opposed.map((each) => said(each.reviewer, `${VERDICTS[each.verdict]}. ${each.comment}`)),
    ...card.comments.map((each) => said(each.reviewer, each.comment)),
  ];
  return [
    people.length > 0 && element("h2", "", card.opposed.length ? "Reviewers disagree: your decision settles it" : "Comments"),
    element("ul", "", people),
    element("h2", "", `${card.votes.filter((vote) => vote.keep).length} of ${card.planned_votes} model votes back the label`),
    element("p", "faint", models.map(tally).join(" · ")),
    element("ul", "", [...reasons.values()].map((vote) => said(`${vote.model} objects:`, vote.reason || "(judged blind, with no reason asked)"))),
  ];
}

function otherOptions(card) {
  const row = (other) =>
    element(
      "li",
      other.band === "rejected" ? "faint" : "",
      element("span", `tag ${other.correct ? "good" : "bad"}`, other.correct ? "correct" : "wrong"),
      other.text,
      other.band !== "accepted" && element("span", "faint", ` (${other.band})`),
    );
  return [element("h2", "", "The other options"), element("ul", "", card.others.map(row))];
}
