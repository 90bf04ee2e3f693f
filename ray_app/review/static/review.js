import { byId, showArticle } from "./dom.js";
import { queueView } from "./queue.js";
import { sampleView } from "./sample.js";

const token = new URLSearchParams(location.hash.slice(1)).get("token");
const comment = byId("comment");
let reviewer = localStorage.getItem("reviewer");
let state = null;
let draft = {};
let busy = false;

// The page moves on only when the server has answered, which it does once the decision is on disk.
async function send(route, fields = {}, note = "") {
  if (busy) return;
  busy = true;
  try {
    const response = await fetch(`api/${route}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
      body: JSON.stringify({ reviewer, comment: comment.value, ...fields }),
      signal: AbortSignal.timeout(30000),
    });
    const answer = await response.json();
    if (!response.ok) return complain(typeof answer.detail === "string" ? answer.detail : "The server refused this.");
    [state, draft, comment.value] = [answer, {}, ""];
    byId("error").hidden = true;
    byId("saved").textContent = note;
    byId("card").scrollTop = 0;
    draw();
    showArticle(state.card?.document ?? []);
  } catch {
    complain("The server did not answer. Start it again, then try once more.");
  } finally {
    busy = false;
  }
}

function complain(cause) {
  byId("saved").textContent = "";
  byId("error").textContent = state ? `Not saved. ${cause}` : cause;
  byId("error").hidden = false;
}

function draw() {
  const view = (state.mode === "queue" ? queueView : sampleView)(state, send, draft, draw);
  byId("card").replaceChildren(...view.body.filter(Boolean));
  byId("actions").replaceChildren(...view.actions);
  byId("progress").textContent = view.progress;
  Object.assign(byId("bar"), { max: state.decided + state.remaining || 1, value: state.decided });
  comment.hidden = !view.takesComment;
  document.querySelector(".current + .row")?.scrollIntoView({ block: "nearest" });
  byId("article").focus({ preventScroll: true });
}

document.addEventListener("keydown", (event) => {
  if (byId("naming").open || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const key = event.key.toLowerCase();
  if (event.target === comment) {
    if (key === "enter" || key === "escape") byId("article").focus({ preventScroll: true });
    return;
  }
  if (key === "enter" && event.target instanceof HTMLButtonElement) return;
  const button = [...document.querySelectorAll("button[data-key]")].find((each) => each.dataset.key === key);
  if (!button && (key !== "c" || comment.hidden)) return;
  event.preventDefault();
  // A key held down must not decide options that nobody has seen.
  if (!event.repeat) button ? button.click() : comment.focus();
});

function askName() {
  byId("name").value = reviewer ?? "";
  byId("naming").showModal();
}

function start() {
  if (!reviewer) return askName();
  byId("who").textContent = reviewer;
  send("state");
}

byId("who").addEventListener("click", askName);
byId("naming").addEventListener("close", () => {
  reviewer = byId("name").value.trim() || reviewer;
  if (reviewer) localStorage.setItem("reviewer", reviewer);
  start();
});
start();
