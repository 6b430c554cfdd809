// One stage as a column of rows. Its cursor rests on the row that is most closely related to the choice.

const SIGNS = { added: "+", changed: "~", moved: "↕", unused: "∅", removed: "−" };
const IR_NAME = /(%(?:"[^"]*"|[-\w.$]+))/,
  MACHINE_NAME = /(%\d+|\.L\w+)/,
  ASSEMBLY_NAME = /(\.L\w+)/,
  NO_NAME = /$^/;
const LONG_SYMBOL = /(_[ZR][\w.$]{40,})/g;
const TRAILER = /(?:,? ![\w.]+ !\d+)+$| ; preds = .*$| \[size [^\]]*\]$/; // which seldom matters

class Column {
  // `actions.choose` takes a stage and a row; `actions.close` takes a stage; `actions.titleOf` demangles a symbol.
  constructor(shown, stage, actions) {
    Object.assign(this, { stage, actions, cursor: 0, places: [], marked: null, isIR: stage === shown.ir });
    this.names = this.isIR ? IR_NAME : stage.isPass ? MACHINE_NAME : stage === shown.assembly ? ASSEMBLY_NAME : NO_NAME;
    this.section = Object.assign(document.createElement("section"), { className: "column" });
    this.section.dataset.name = stage.name;
    this.addHeading();
    this.code = Object.assign(element(this.section, "div", "code"), {
      tabIndex: 0,
      role: "listbox",
      ariaLabel: stage.name,
    });
    this.code.style.setProperty(
      "--digits",
      `${stage.rows.reduce((most, row) => Math.max(most, row.number), 0)}`.length,
    );
    this.addRows();
    this.listen();
  }

  addHeading() {
    const { stage } = this,
      heading = element(this.section, "header");
    element(heading, "h2", "", stage.name);
    const counts = element(heading, "span", "counts");
    for (const [mark, sign] of stage.showsChanges ? Object.entries(SIGNS) : []) {
      const count = mark === "removed" ? stage.removed.size : stage.rows.filter((row) => row.mark === mark).length;
      if (count) element(counts, "span", mark, sign + count).title = `${count} ${mark}`;
    }
    this.stepper = new Stepper(heading, "line", (direction) => this.step(direction));
    smallButton(heading, "×", "Close the column", () => this.actions.close(stage));
  }

  // A removed row stays where it was, after the one that preceded it.
  addRows() {
    const { stage } = this;
    const addRemoved = (from) => {
      for (let was = from; stage.removed.has(was); was++)
        this.addRow({ ...stage.earlier.rows[was], mark: "removed", rule: "" }).dataset.was = was;
    };
    addRemoved(0);
    this.rows = stage.rows.map((row, index) => {
      const made = Object.assign(this.addRow(row), { id: `row-${stage.index}-${index}`, role: "option" });
      made.dataset.row = index;
      addRemoved(row.was + 1);
      return made;
    });
  }

  addRow({ text, kind, mark, rule, note, number, was }) {
    const { stage } = this,
      shownMark = stage.showsChanges ? mark : "";
    const row = element(this.code, "div", `row ${shownMark}`);
    row.dataset.kind = kind;
    row.dataset.gutter = SIGNS[shownMark] ?? (number || "");
    if (shownMark)
      row.title = [mark, rule, mark === "changed" && `was ${stage.earlier.rows[was].text.trim()}`]
        .filter(Boolean)
        .join("\n");
    const line = element(row, "span", "text"),
      trailer = text.match(TRAILER)?.[0] ?? "";
    const parts = text.slice(0, text.length - trailer.length).split(this.names);
    parts.forEach((part, at) => this.addText(at % 2 ? element(line, "span", "name") : line, part));
    if (trailer) this.addText(element(line, "span", "trailer"), trailer);
    if (note && !this.isIR) line.dataset.note = note;
    return row;
  }

  // Only the end of a long symbol shows, though all of it can be copied.
  addText(line, text) {
    text.split(LONG_SYMBOL).forEach((part, at) => {
      if (at % 2) element(element(line, "span", "symbol"), "bdi", "", part).title = this.actions.titleOf(part);
      else if (part) line.append(part);
    });
  }

  listen() {
    const move = (row) => this.actions.choose(this.stage, clamp(row, 0, this.rows.length - 1));
    const page = () => Math.max(Math.floor(this.code.clientHeight / 18) - 2, 1);
    const first = () => !this.places.length && !this.cursor; // nothing is chosen yet
    onKeys(this.code, {
      ArrowDown: () => move(first() ? 0 : this.cursor + 1),
      ArrowUp: () => move(this.cursor - 1),
      PageDown: () => move(this.cursor + page()),
      PageUp: () => move(this.cursor - page()),
      Home: () => move(0),
      End: () => move(Infinity),
      Enter: () => move(this.marked ? this.definitionOf(this.marked.textContent, this.cursor) : this.cursor),
      n: () => this.step(1),
      p: () => this.step(-1),
      v: () => this.markNextName(),
    });
    this.code.onclick = ({ target }) => {
      const { row, was } = target.closest(".row")?.dataset ?? {};
      const name = target.closest(".name");
      if (!getSelection().isCollapsed) return; // the user is selecting text
      if (was) this.actions.choose(this.stage.earlier, Number(was));
      else if (row) move(name ? this.definitionOf(name.textContent, Number(row)) : Number(row));
    };
  }

  namesDefinedBy({ text, number }) {
    const label = text.match(/^\s*("[^"]*"|[-\w.$]+):/)?.[1];
    if (label) return [this.isIR ? `%${label}` : label];
    const names = (part) => part.split(this.names).filter((_, at) => at % 2);
    if (this.isIR && !number) return names(text).slice(-1); // a parameter
    return text.includes(" = ") ? names(text.split(" = ")[0]) : [];
  }

  // Inlined functions have names of their own, so the search starts at the top of the user's.
  definitionOf(name, user) {
    const { rows } = this.stage,
      top = rows.findLastIndex((row, index) => index <= user && row.text.startsWith("define"));
    const found = rows.findIndex((row, index) => index >= top && this.namesDefinedBy(row).includes(name));
    return found < 0 ? user : found;
  }

  markNextName() {
    const names = [...this.rows[this.cursor].querySelectorAll(".name")];
    this.mark(names[(names.indexOf(this.marked) + 1) % names.length]);
  }

  mark(name) {
    this.marked?.classList.remove("marked");
    this.marked = name;
    name?.classList.add("marked");
  }

  step(direction) {
    if (this.places.length) this.moveCursor(stepThrough(this.places, this.cursor, direction), false);
  }

  moveCursor(row, gently) {
    this.mark(null);
    this.rows[this.cursor].classList.remove("cursor");
    this.cursor = row;
    this.rows[row].classList.add("cursor");
    this.code.setAttribute("aria-activedescendant", this.rows[row].id);
    this.stepper.show(this.places, row);
    reveal(this.code, this.rows[row], { gently });
  }

  // `chosen` is a row of this column, if the choice is here. It is revealed `gently` if the user was looking at it.
  show(lit, chosen, gently) {
    for (const marked of this.code.querySelectorAll(".lit, .near, .same")) {
      marked.classList.remove("lit", "near", "chosen", "same");
      marked.ariaSelected = null;
    }
    for (const [row, level] of lit) this.rows[row].classList.add(level === NEAR ? "near" : "lit");
    this.places = [...lit.keys()].sort((a, b) => a - b);
    this.stepper.show(this.places, this.cursor);
    if (lit.size) this.moveCursor(chosen ?? mainRow(lit), gently && chosen !== undefined);
    if (chosen === undefined) return;
    this.rows[chosen].classList.add("chosen");
    this.rows[chosen].ariaSelected = true;
    const defined = this.namesDefinedBy(this.stage.rows[chosen]);
    for (const name of defined.length ? this.code.querySelectorAll(".name") : [])
      if (defined.includes(name.textContent)) name.classList.add("same");
  }
}
