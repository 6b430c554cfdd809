// What a choice lights: the rows that it came from or became, and the values that it defines or carries.

// How closely a row is related. MAIN is the same instruction in another form; OWN is made for it or it for that; NEAR
// only shares a value with it, or has taken it in as an operand.
const NEAR = 1,
  OWN = 2,
  MAIN = 3;

// Gives a map from row to level for each stage, and the set of values.
function relatives(shown, choice) {
  const lit = shown.stages.map(() => new Map());
  if (!choice) return { lit, values: new Set() };
  const light = (stage, row, level) => {
    if (row !== undefined && level > (lit[stage.index].get(row) ?? 0)) lit[stage.index].set(row, level);
  };
  const { stage, row } = choice;
  light(stage, row, MAIN);
  if (stage.rows[row].kind === "label")
    for (let next = row + 1; next < stage.rows.length && stage.rows[next].kind !== "label"; next++)
      light(stage, next, NEAR);
  lightAncestors(shown, stage, lit, light);
  lightDescendants(shown, stage, lit, light);
  const values = new Set(choice.value === undefined ? valuesOf(shown, choice, lit) : [choice.value]);
  lightByValue(shown, choice, values, light);
  return { lit, values };
}

function lightAncestors(shown, chosen, lit, light) {
  for (let stage = chosen; stage.earlier; stage = stage.earlier)
    for (const [index, level] of lit[stage.index]) {
      const { was, parents, folds, line } = stage.rows[index],
        earlier = stage.earlier;
      light(earlier, was, level);
      for (const parent of parents)
        light(earlier, parent, earlier.rows[parent].line === line ? Math.min(level, OWN) : NEAR);
      for (const folded of folds) light(earlier, folded, NEAR);
      light(shown.ir, line, stage === chosen ? level : NEAR);
    }
}

function lightDescendants(shown, chosen, lit, light) {
  const lines = chosen.index <= shown.ir.index ? lit[shown.ir.index] : new Map();
  for (const stage of shown.stages.slice(chosen.index + 1)) {
    const above = lit[stage.index - 1],
      isFirstPass = stage.earlier === shown.ir;
    stage.rows.forEach(({ was, parents, folds, line }, index) => {
      light(stage, index, above.get(was) ?? 0);
      for (const parent of parents) light(stage, index, Math.min(above.get(parent) ?? 0, OWN));
      if (folds.some((folded) => above.get(folded) >= OWN)) light(stage, index, NEAR);
      const endsLine = isFirstPass && isLastOfLine(stage.rows[index], stage.rows[index + 1]);
      light(stage, index, Math.min(lines.get(line) ?? 0, endsLine ? MAIN : OWN));
    });
  }
}

// What a line is translated to ends with its main instruction, but for the jump after an invoke.
function isLastOfLine(row, next) {
  const isJump = (each) => each.text.trim() === "jump";
  return !isJump(row) && (next?.line !== row.line || isJump(next));
}

function valuesOf(shown, { stage, row }, lit) {
  if (stage.index >= shown.ir.index) return stage.rows[row].values;
  return [...lit[shown.ir.index]].flatMap(([line, level]) => (level >= OWN ? shown.ir.rows[line].values : []));
}

// A value's spills, reloads and moves are its own, but not each other's.
function lightByValue(shown, { stage: chosen, row }, values, light) {
  const isCarrier = chosen.rows[row].kind === "carrier";
  for (const stage of values.size ? shown.stages : [])
    stage.rows.forEach(({ kind, line, values: held }, index) => {
      if (!held.some((value) => values.has(value))) return;
      const isOwn = kind === "carrier" && !isCarrier && shown.ir.rows[line]?.values.some((value) => values.has(value));
      light(stage, index, isOwn ? OWN : NEAR);
    });
}

// The first of the most closely related.
function mainRow(lit) {
  let best;
  for (const [row, level] of lit) if (best === undefined || (level - lit.get(best) || best - row) > 0) best = row;
  return best;
}
