// Turns a function as rows.py packed it into whole stages: the source if there is any, the IR, the passes, the assembly.

const PLAIN_ROW = { text: "", kind: "", values: [], note: "", number: 0 };
const NO_LINKS = { was: undefined, parents: [], folds: [], mark: "", rule: "" };

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const shown = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  shown.ir = shown.stages.find((stage) => stage.name === "IR");
  shown.assembly = shown.stages.at(-1);
  shown.stages.forEach((stage, index) => {
    const earlier = shown.stages[index - 1];
    Object.assign(stage, { index, earlier, graph: stage.graph ?? earlier.graph, reasons: stage.reasons ?? {} });
    stage.isPass = index > shown.ir.index && stage !== shown.assembly;
    stage.showsChanges = stage.isPass && earlier.isPass;
    stage.rows = stage.rows.flatMap((item) => expand(item, earlier));
    stage.removed = stage.showsChanges ? removedRows(stage) : new Set();
    stage.blocks = index > shown.ir.index ? numberBlocks(stage) : [];
  });
  shown.allocated = shown.stages.find((stage) => stage.name === shown.allocated);
  return shown;
}

function expand(item, earlier) {
  if (!Array.isArray(item)) return { ...PLAIN_ROW, ...NO_LINKS, ...item };
  const [first, count] = item;
  return earlier.rows.slice(first, first + count).map((row, at) => ({ ...row, ...NO_LINKS, was: first + at }));
}

// Those of the stage before that no row continues.
function removedRows(stage) {
  const removed = new Set(stage.earlier.rows.keys());
  for (const row of stage.rows) removed.delete(row.was);
  return removed;
}

function numberBlocks(stage) {
  const blocks = [];
  stage.rows.forEach((row, index) => {
    if (row.kind === "label") {
      const [frequency, successors] = stage.graph[blocks.length],
        name = row.text.slice(0, -1);
      const shortName = name.replace(/^\.LBB\d+_/, "bb");
      blocks.push({ name, shortName, row: index, frequency, successors });
    }
    row.block = blocks.length - 1;
  });
  return blocks;
}
