// Small helpers for the document. Whatever comes from the module reaches the page as text, never as markup.

const byId = (id) => document.getElementById(id);
const clamp = (number, low, high) => Math.min(Math.max(number, low), high);

function element(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

function shape(parent, tag, attributes, text) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  if (text !== undefined) made.textContent = text;
  return parent.appendChild(made);
}

// Tab skips it, since a key does the same.
function smallButton(parent, text, title, onclick) {
  return Object.assign(element(parent, "button", "small", text), { title, ariaLabel: title, onclick, tabIndex: -1 });
}

function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    const action = actions[event.key],
      isTaken = event.metaKey || event.ctrlKey !== event.altKey; // both are AltGr
    if (!action || isTaken || (event.target !== target && event.target.matches("input"))) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  });
}

// Scrolls only `holder`, and only if `target` is out of sight: just far enough if `gently`, or else to the middle.
function reveal(holder, target, { gently = false, inset = 0 } = {}) {
  const view = holder.getBoundingClientRect(),
    box = target.getBoundingClientRect();
  const distance = (start, size, room) => {
    const needed = Math.min(size, room / 2),
      excess = start < 0 ? start : Math.max(start + needed - room, 0);
    return gently || Math.abs(excess) < 1 ? excess : start - Math.max(room - size, 0) / 2;
  };
  holder.scrollBy(
    distance(box.left - view.left - inset, box.width, holder.clientWidth - inset),
    distance(box.top - view.top, box.height, holder.clientHeight),
  );
}

// "2 of 5", between buttons that call `step` with -1 or 1.
class Stepper {
  constructor(parent, what, step) {
    this.holder = element(parent, "span", "stepper");
    smallButton(this.holder, "‹", `Previous lit ${what} (p)`, () => step(-1));
    this.count = element(this.holder, "output");
    smallButton(this.holder, "›", `Next lit ${what} (n)`, () => step(1));
  }

  show(places, current) {
    this.holder.hidden = !places.length;
    this.count.textContent = `${places.indexOf(current) + 1 || "–"} of ${places.length}`;
  }
}

// The next of the sorted `places` in that direction, round the end.
function stepThrough(places, current, direction) {
  if (direction > 0) return places.find((place) => place > current) ?? places[0];
  return places.findLast((place) => place < current) ?? places.at(-1);
}
