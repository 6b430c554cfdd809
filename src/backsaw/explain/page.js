// The listings. A row's `parents` index the rows of the stage before, and its `line` those of the IR, the first stage.
// Whatever comes from the module reaches the page as text, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const VALUE = /(%(?:"[^"]*"|[-\w.$]+))/;
let stages = [];
let choice = null;

function element(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

// For each stage, the rows that the chosen one came from or became.
function relatives(at, row) {
  const lit = stages.map(() => new Set());
  lit[at].add(row);
  for (let index = at; index > 0; index--)
    for (const child of lit[index]) {
      const { parents = [], line } = stages[index].rows[child];
      for (const parent of parents) lit[index - 1].add(parent);
      if (line !== undefined) lit[0].add(line);
    }
  for (let index = at + 1; index < stages.length; index++)
    stages[index].rows.forEach(({ parents = [], line }, child) => {
      if ((at === 0 && line === row) || parents.some((parent) => lit[index - 1].has(parent))) lit[index].add(child);
    });
  return lit;
}

function tellStory(lit) {
  const story = byId("story");
  story.replaceChildren();
  stages.forEach((stage, index) => {
    const rules = new Set([...lit[index]].map((row) => stage.rows[row].rule).filter(Boolean));
    const ends = index > 0 && lit[index - 1].size && lit.slice(index).every((rows) => !rows.size);
    if (ends) rules.add("removed");
    stage.column.classList.toggle("acted", rules.size > 0);
    if (!rules.size) return;
    const step = element(story, "span");
    element(step, "b", "", stage.name);
    for (const rule of rules) element(step, "code", "", rule);
  });
  if (!story.hasChildNodes())
    element(story, "span", "note", "Click a line or a value to follow it through the passes, or a pass's name to open or close it.");
}

function refresh() {
  const lit = choice ? relatives(choice.at, choice.row) : stages.map(() => new Set());
  for (const marked of byId("stages").querySelectorAll(".lit, .same")) marked.classList.remove("lit", "chosen", "same");
  stages.forEach((stage, index) => {
    const rows = [...lit[index]].sort((a, b) => a - b).map((row) => stage.code.children[row]).filter(Boolean);
    for (const row of rows) row.classList.add("lit");
    if (rows.length && index !== choice.at) stage.code.scrollTop = rows[0].offsetTop - stage.code.clientHeight / 3;
  });
  const chosen = choice && stages[choice.at].code.children[choice.row];
  chosen?.classList.add("chosen");
  chosen?.scrollIntoView({ block: "nearest" });
  for (const value of choice?.value ? stages[choice.at].code.querySelectorAll(".value") : [])
    value.classList.toggle("same", value.textContent === choice.value);
  tellStory(lit);
  const shown = choice?.at || stages.length - 1, allocated = stages.findIndex((stage) => stage.ranges);
  byId("graph-stage").textContent = stages[shown].name;
  drawGraph(byId("graph"), stages[shown].blocks, lit[shown], (row) => choose(shown, row));
  const count = (rule) => stages[allocated].rows.filter((row) => row.rule === rule).length;
  byId("range-facts").textContent = `▼ spills: ${count("spill")}, △ reloads: ${count("reload")}`;
  drawRanges(byId("ranges"), stages[allocated], lit[allocated], (row) => choose(allocated, row));
}

function choose(at, row, value = "") {
  choice = { at, row, value };
  setOpen(stages[at], true);
  refresh();
}

// A value stands for the row that defines it.
function chooseValue(at, row, value) {
  const defines = ({ text }) => text.includes(" = ") && text.split(" = ")[0].split(VALUE).includes(value);
  const definition = stages[at].rows.findIndex(defines);
  choose(at, definition < 0 ? row : definition, value);
}

function setOpen(stage, open) {
  stage.column.classList.toggle("closed", !open);
  stage.button.setAttribute("aria-expanded", open);
  if (!open || stage.code.hasChildNodes()) return;
  const at = stages.indexOf(stage), labels = new Set(stage.blocks.map((block) => block.row));
  stage.rows.forEach(({ text, rule }, index) => {
    const row = element(stage.code, "div", labels.has(index) ? "row label" : "row");
    row.title = rule ?? "";
    const parts = at === stages.length - 1 ? [text] : text.split(VALUE);
    parts.forEach((part, position) => (position % 2 ? element(row, "span", "value", part) : row.append(part)));
    row.onclick = ({ target }) => (target === row ? choose(at, index) : chooseValue(at, index, target.textContent));
  });
}

function addColumn(stage, at) {
  stage.column = element(byId("stages"), "section", "stage");
  stage.column.dataset.name = stage.name;
  stage.button = element(stage.column, "button", "", stage.name);
  stage.code = Object.assign(element(stage.column, "div", "code"), { tabIndex: 0 });
  stage.button.onclick = () => (setOpen(stage, stage.column.classList.contains("closed")), refresh());
  stage.code.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    choose(at, choice?.at === at ? Math.min(Math.max(choice.row + step, 0), stage.rows.length - 1) : 0);
  };
  setOpen(stage, stage.open);
}

function showFunction() {
  const shown = data.functions[byId("functions").selectedIndex];
  [stages, choice] = [shown.stages, null];
  byId("idle").textContent = shown.idle.length ? `No change in: ${shown.idle.join(", ")}` : "";
  byId("stages").replaceChildren();
  stages.forEach(addColumn);
  refresh();
}

document.title = `${data.file} · backsaw explain`;
byId("file").textContent = data.file;
byId("facts").textContent = data.facts;
for (const { name } of data.functions) element(byId("functions"), "option", "", name);
byId("functions").onchange = showFunction;
window.onresize = refresh;
document.onkeydown = (event) => {
  if (event.key === "Escape") (choice = null), refresh();
};
showFunction();
