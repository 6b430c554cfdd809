// The view (a function, a choice and the open columns), and the parts of the page that show it.

const data = JSON.parse(byId("data").textContent);
const columns = new Map(); // by stage, once it has been open
let functionName = null;
let shown = null;
let choice = null; // a stage and a row, and perhaps one of its values
let related = null; // what that lights
let opened = new Set(); // the names of stages, which other functions may have too
let loading = null;

const search = new Search(byId("search"), byId("found"), data.functions, pickFunction);
const graph = new Graph(byId("graph"), choose);
const ranges = new Ranges(byId("ranges"), byId("ranges-heading"), choose);

const titles = new Map(data.functions.map(({ name, title }) => [name, title]));
const titleOf = (symbol) => shortTitle(titles.get(symbol) ?? symbol);
const openStages = () => shown.stages.filter((stage) => opened.has(stage.name));
const focusedStage = () => openStages().find((stage) => columns.get(stage).section.contains(document.activeElement));
const currentView = () => ({
  name: functionName,
  choice: choice && { ...choice, stage: choice.stage.name },
  open: [...opened],
});

function choose(stage, row, value) {
  const isNeighbour = choice?.stage === stage && Math.abs(choice.row - row) <= 1;
  choice = stage ? { stage, row, value } : null;
  showChoice(isNeighbour);
  address.replace(currentView());
}

function showChoice(gently) {
  related = relatives(shown, choice);
  for (const stage of openStages()) lightColumn(stage, gently);
  const acted = tellStory(byId("story"), shown, choice, related);
  for (const stage of shown.stages) stage.button.classList.toggle("acted", acted.includes(stage));
  const drawn = choice?.stage.isPass ? choice.stage : shown.assembly;
  byId("graph-stage").textContent = drawn.name;
  graph.show(drawn, related.lit[drawn.index]);
  ranges.show(related.lit[shown.allocated.index], related.values);
}

function lightColumn(stage, gently) {
  columns.get(stage).show(related.lit[stage.index], choice?.stage === stage ? choice.row : undefined, gently);
}

// The passes scroll between the IR and the assembly, which stay in view. A column that stays open is left in place.
function showColumns() {
  const passes = Object.assign(byId("passes"), { rank: shown.ir.index + 1 });
  for (const stage of shown.stages) {
    const isOpen = opened.has(stage.name);
    stage.button.ariaPressed = isOpen;
    if (isOpen && !columns.has(stage)) columns.set(stage, new Column(shown, stage, { choose, close: toggle, titleOf }));
    const section = columns.get(stage)?.section;
    if (!isOpen) section?.remove();
    else if (!section.isConnected) {
      const holder = stage.isPass ? passes : byId("columns"),
        rank = stage.index;
      const next = [...holder.children].find((other) => other.rank > rank);
      holder.insertBefore(Object.assign(section, { rank }), next ?? null);
    }
  }
  passes.style.flexGrow = passes.childElementCount;
}

// Lines wrap anew when a column opens or closes.
function setOpen(change) {
  change();
  showColumns();
  for (const stage of openStages()) lightColumn(stage, false);
  address.replace(currentView());
}

function toggle(stage) {
  setOpen(() => opened.delete(stage.name) || opened.add(stage.name));
  if (stage.isPass && opened.has(stage.name)) reveal(byId("passes"), columns.get(stage).section, { gently: true });
}

function focusColumn(stage) {
  if (!stage) return;
  const column = columns.get(stage);
  column.code.focus({ preventScroll: true });
  if (stage.isPass) reveal(byId("passes"), column.section, { gently: true });
}

function focusNeighbour(direction) {
  const stages = openStages();
  focusColumn(stages[stages.indexOf(focusedStage()) + direction]);
}

// Shows the next pass in place of the one at hand.
function turnPass(direction) {
  const passes = shown.stages.filter((stage) => stage.isPass),
    focused = focusedStage();
  const from = focused?.isPass ? focused : openStages().findLast((stage) => stage.isPass);
  const to = from ? passes[passes.indexOf(from) + direction] : passes.at(Math.min(direction, 0));
  if (!to) return;
  setOpen(() => opened.add(to.name).delete(from?.name));
  focusColumn(to);
}

function showButtons() {
  const bar = byId("stages");
  bar.replaceChildren();
  for (const stage of shown.stages) {
    stage.button = Object.assign(element(bar, "button", "", stage.name), { tabIndex: stage.index ? -1 : 0 });
    stage.button.onclick = () => toggle(stage);
  }
}

async function showAddress() {
  const view = address.read(),
    entry = data.functions.find((each) => each.name === view.name) ?? data.functions[0];
  loading = view;
  document.body.ariaBusy = true;
  const unpacked = entry.name === functionName ? shown : await unpack(entry.packed);
  if (loading !== view) return; // the user has moved on
  const isNew = unpacked !== shown;
  [functionName, shown] = [entry.name, unpacked];
  const isLost = view.name !== null && view.name !== functionName;
  const stage = !isLost && shown.stages.find((each) => each.name === view.choice?.stage);
  choice = stage?.rows?.[view.choice.row] ? { ...view.choice, stage } : null;
  opened = new Set(view.open ?? [shown.ir.earlier?.name ?? "select", "IR", "assembly"]);
  if (!openStages().length) opened.add("IR").add("assembly");
  byId("notice").textContent = isLost ? `This page has no function named ${view.name}.` : "";
  search.show(functionName);
  document.title = `${search.current.short} · ${data.file} · backsaw explain`;
  if (isNew) {
    for (const column of columns.values()) column.section.remove();
    columns.clear();
    showButtons();
    ranges.draw(shown);
  }
  showColumns();
  showChoice(false);
  document.body.ariaBusy = false;
}

async function pickFunction(picked) {
  if (picked !== functionName) {
    address.push(currentView(), { name: picked, open: [...opened] });
    await showAddress();
  }
  focusFirst();
}

function focusFirst() {
  focusColumn([choice?.stage, shown.ir, ...openStages()].find((stage) => opened.has(stage?.name)));
}

byId("file").textContent = data.file;
byId("facts").textContent = `${data.facts} · backsaw ${data.version}`;
onKeys(byId("columns"), { ArrowLeft: () => focusNeighbour(-1), ArrowRight: () => focusNeighbour(1) });
onKeys(byId("stages"), {
  ArrowLeft: () => document.activeElement.previousElementSibling?.focus(),
  ArrowRight: () => document.activeElement.nextElementSibling?.focus(),
});
onKeys(document, {
  "/": () => search.input.focus(),
  "?": () => byId("keys").togglePopover(),
  "[": () => turnPass(-1),
  "]": () => turnPass(1),
  Escape: () => (byId("keys").matches(":popover-open") ? byId("keys").hidePopover() : choose(null)),
});
window.onhashchange = () => showAddress().then(focusFirst);
showAddress().then(focusFirst);
