// The box that finds a function by any parts of its name.

// Templates' arguments make C++ names too long to read.
function shortTitle(title) {
  if (title.startsWith("<")) return title; // Rust's <Type as Trait>::method
  let depth = 0,
    short = "";
  for (const part of title.split(/(operator(?:<=>|<<=?|>>=?|->|[<>]=?)|[<>])/)) {
    if (part === ">" && depth) depth--;
    if (!depth) short += part === "<" ? "<…" : part;
    if (part === "<") depth++;
  }
  return depth ? title : short;
}

class Search {
  static MOST_LISTED = 200;

  // `pick` takes a function's name.
  constructor(input, list, functions, pick) {
    Object.assign(this, { input, list, pick, found: [], active: 0, current: null });
    this.entries = functions.map(({ name, title }) => {
      const short = shortTitle(title);
      const key = short.replace(/^[^(]* (?=\S+\()/, ""); // without the result's type, which only templates have
      return { name, title, short, key, visible: short.toLowerCase(), whole: `${title} ${name}`.toLowerCase() };
    });
    const { compare } = new Intl.Collator("en", { numeric: true });
    this.entries.sort((a, b) => compare(a.key, b.key));
    input.onfocus = input.onclick = () => list.hidden && this.open();
    input.oninput = () => this.find(input.value);
    input.onblur = () => this.close();
    list.onmousedown = (event) => event.preventDefault(); // or the box would lose the focus, and close it
    onKeys(input, {
      ArrowDown: () => this.activate(this.active + 1),
      ArrowUp: () => this.activate(this.active - 1),
      PageDown: () => this.activate(this.active + 10),
      PageUp: () => this.activate(this.active - 10),
      Enter: () => this.found.length && pick(this.found[this.active].name),
      Escape: () => pick(this.current.name),
    });
  }

  show(name) {
    this.current = this.entries.find((entry) => entry.name === name);
    this.close();
  }

  open() {
    this.input.select();
    this.find("");
    this.activate(this.found.indexOf(this.current));
  }

  close() {
    this.list.hidden = true;
    Object.assign(this.input, {
      value: this.current?.short ?? "",
      title: this.current?.title ?? "",
      ariaExpanded: false,
    });
  }

  // Those come first that show every word in their short title.
  find(query) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const has = (text) => words.every((word) => text.includes(word));
    const all = [
      ...this.entries.filter((entry) => has(entry.visible)),
      ...this.entries.filter((entry) => !has(entry.visible) && has(entry.whole + entry.visible)),
    ];
    this.found = all.slice(0, Search.MOST_LISTED);
    this.list.replaceChildren();
    this.found.forEach((entry, index) => this.addOption(entry, index, words));
    const more = all.length > this.found.length ? "; type more to see the rest" : "";
    element(this.list, "div", "note", `${all.length} of ${this.entries.length} functions${more}`);
    this.list.hidden = false;
    this.input.ariaExpanded = true;
    this.activate(0);
  }

  addOption(entry, index, words) {
    const option = Object.assign(element(this.list, "div"), { id: `found-${index}`, role: "option" });
    const escaped = words.map((word) => word.replace(/\W/g, "\\$&")).join("|");
    const parts = words.length ? entry.short.split(new RegExp(`(${escaped})`, "i")) : [entry.short];
    parts.forEach((part, at) => (at % 2 ? element(option, "mark", "", part) : option.append(part)));
    if (entry.title !== entry.short) element(option, "small", "", entry.title);
    option.onclick = () => this.pick(entry.name);
  }

  activate(index) {
    this.list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    if (!this.found.length) return this.input.removeAttribute("aria-activedescendant");
    this.active = clamp(index, 0, this.found.length - 1);
    const option = this.list.children[this.active];
    option.ariaSelected = true;
    this.input.setAttribute("aria-activedescendant", option.id);
    reveal(this.list, option, { gently: true });
  }
}
