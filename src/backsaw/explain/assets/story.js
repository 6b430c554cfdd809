// What each pass did to the choice, in words.

const MOST_EVENTS = 10; // for each pass

const textOf = (row) =>
  row.text
    .trim()
    .replace(TRAILER, "")
    .replace(LONG_SYMBOL, (symbol) => `…${symbol.slice(-27)}`);
const ownRows = (lit) =>
  [...lit]
    .filter(([, level]) => level >= OWN)
    .map(([row]) => row)
    .sort((a, b) => a - b);

// Each event has a mark, an instruction, and what to say about it: words and instructions by turns.
function eventsIn(stage, lit) {
  const own = ownRows(lit[stage.index]).map((index) => stage.rows[index]);
  const isWhole = (row) =>
    own.every((other) => other.line !== row.line || other.mark === "moved" || other.kind === "unused");
  const events = own
    .filter((row) => row.mark)
    .map((row) => ({
      mark: row.mark,
      rule: row.rule,
      text: textOf(row),
      details: detailsOf(stage, row, row.mark === "moved" && isWhole(row)),
    }));
  for (const was of stage.showsChanges ? ownRows(lit[stage.index - 1]) : []) {
    const old = stage.earlier.rows[was];
    if (stage.removed.has(was) && !isOldNews(stage.earlier, was))
      events.push({ mark: "removed", text: textOf(old), details: fateOf(stage, was) });
  }
  return events;
}

// Whether an earlier event has told how it fell out of use.
function isOldNews(stage, index) {
  const { kind, mark, was } = stage.rows[index];
  return kind === "unused" && (mark === "unused" || (was !== undefined && isOldNews(stage.earlier, was)));
}

function detailsOf(stage, row, isWhole) {
  if (row.mark === "unused") return fateOf(stage, row.was);
  if (row.mark === "moved") {
    if (row.kind === "label") return ["the block moved"];
    const block = stage.blocks[row.block].name,
      isSame = stage.earlier.blocks[stage.earlier.rows[row.was].block].name === block;
    return [`${isWhole ? "" : "this part "}moved ${isSame ? "within" : "to"} ${block}`];
  }
  return row.folds.slice(0, 3).flatMap((folded) => {
    const text = textOf(stage.earlier.rows[folded]);
    return ["takes in", stage.showsChanges ? text : text.split(" = ")[0]];
  });
}

function fateOf(stage, was) {
  const heir = stage.rows.find((row) => row.parents.includes(was)),
    user = stage.rows.find((row) => row.folds.includes(was));
  if (heir) return ["gives way to", textOf(heir)];
  if (user) return ["folded into", textOf(user)];
  return [stage.reasons[was] ?? (stage.removed.has(was) ? "removed" : "no longer used")];
}

function summaryOf(shown, { stage, row: index }) {
  const row = stage.rows[index],
    facts = [];
  const line = stage === shown.ir ? index : row.line;
  if (row.kind === "frame") facts.push("frame code");
  if (row.kind === "carrier") facts.push(`carries ${row.values.map((value) => nameOf(shown, value)).join(", ")}`);
  if (row.note) facts.push(row.note);
  if (line === undefined) return facts;
  const { number, parents, folds } = shown.ir.rows[line];
  if (row.kind !== "frame")
    facts.push(number ? `IR line ${number}` : shown.ir.rows[line].values.length ? "a parameter" : "");
  const place = (at) => {
    const rows = shown.ir.earlier.rows;
    return `${rows.slice(0, at).findLast((each) => each.kind === "label").text}:${rows[at].number}`;
  };
  return [...facts, ...parents.map(place), ...folds.map((at) => `inlined at ${place(at)}`)].filter(Boolean);
}

function addEvent(list, { mark, rule, text, details }) {
  const item = element(list, "li", mark);
  item.dataset.gutter = SIGNS[mark];
  element(item, "code", "", text);
  if (rule) element(item, "span", "rule", rule);
  details.forEach((detail, at) => element(item, at % 2 ? "code" : "span", "detail", detail));
}

// Gives the stages that did something.
function tellStory(holder, shown, choice, { lit, values }) {
  holder.replaceChildren();
  holder.scrollTop = 0;
  if (!choice) {
    holder.append(byId("welcome").content.cloneNode(true));
    element(holder, "p", "note", `No change in: ${shown.idle.join(", ")}.`);
    return [];
  }
  const summary = element(holder, "p", "summary");
  element(summary, "code", "", textOf(choice.stage.rows[choice.row]));
  element(summary, "span", "detail", summaryOf(shown, choice).join(" · "));
  const places = shown.lanes
    .filter(([, bars]) => bars.some(([, , value]) => values.has(value)))
    .map(([place]) => place);
  if (places.length) element(summary, "span", "detail places", `lives in ${places.join(", ")}`);
  const passes = element(holder, "dl");
  return shown.stages.filter((stage) => {
    const events = stage.isPass ? eventsIn(stage, lit) : [];
    if (!events.length) return false;
    element(passes, "dt", "", stage.name);
    const list = element(element(passes, "dd"), "ul");
    for (const event of events.slice(0, MOST_EVENTS)) addEvent(list, event);
    if (events.length > MOST_EVENTS) element(list, "li", "note", `and ${events.length - MOST_EVENTS} more`);
    return true;
  });
}
