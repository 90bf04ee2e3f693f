// Strings only ever become text nodes, so nothing in an article or a reply is read as markup.
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

export const byId = (id) => document.getElementById(id);

// A button that its key presses too: review.js looks for data-key.
export function action(key, label, run, { style = "", enabled = true, pressed = null } = {}) {
  const button = element("button", style, key && element("kbd", "", key), label);
  if (key) button.dataset.key = key.toLowerCase();
  if (pressed !== null) button.setAttribute("aria-pressed", pressed);
  button.disabled = !enabled;
  button.addEventListener("click", run);
  return button;
}

export function showArticle(segments) {
  const blocks = [element("p")];
  for (const { text, evidence } of segments) {
    text.split("\n\n").forEach((part, place) => {
      if (place) blocks.push(element("p"));
      if (part) blocks.at(-1).append(evidence ? element("mark", "", part) : part);
    });
  }
  for (const block of blocks) {
    if (block.firstChild?.nodeValue?.startsWith("## ")) {
      block.className = "heading";
      block.firstChild.nodeValue = block.firstChild.nodeValue.slice(3);
    } else if (block.textContent.includes("\n")) {
      block.className = "table";
    }
  }
  byId("article").replaceChildren(...blocks);
  byId("article").scrollTop = 0;
  nextEvidence();
}

export function nextEvidence() {
  const marks = [...document.querySelectorAll("mark")];
  const next = marks[(marks.findIndex((mark) => mark.className) + 1) % marks.length];
  for (const mark of marks) mark.className = mark === next ? "shown" : "";
  next?.scrollIntoView({ block: "center" });
}
