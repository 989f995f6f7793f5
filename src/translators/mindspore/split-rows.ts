// A call as one instance for each row, for an upstream that adds the batch axis itself.
import { FerryError, invalid, tensorLabel, tooLarge } from "../../ir/error.js";
import type { Limits } from "../../ir/limits.js";
import { formatShape } from "../../ir/tensor.js";
import { type Instance, layoutOf, splitInstances, stackInstances } from "./instance.js";

/** About what a row of one tensor costs in memory besides its data. Without it, empty rows would be unbounded. */
const ROW_OVERHEAD_BYTES = 256;

export function splitRows(inputs: Instance, limits: Limits): Instance[] {
  const [first] = inputs;
  if (!first) throw invalid("the call has no inputs, so batch=split has no rows to send");
  const rows = first.value.shape[0];
  const label = tensorLabel(first.name);
  // MindSpore Serving 2.0 never answers a request without instances.
  if (!rows)
    throw invalid(`${label} has shape ${formatShape(first.value.shape)}, so batch=split has no rows to send`);
  const odd = inputs.find(({ value }) => value.shape[0] !== rows);
  if (odd)
    throw invalid(
      `${tensorLabel(odd.name)} has shape ${formatShape(odd.value.shape)}, but batch=split needs ${rows} rows, as in ${label}`,
    );
  // Every instance repeats the names.
  const rowBytes = inputs.reduce((length, { name }) => length + name.length + ROW_OVERHEAD_BYTES, 0);
  if (rows * rowBytes > limits.maxMessageBytes)
    throw tooLarge(`${label}, split into ${rows} instances,`, limits.maxMessageBytes);
  return splitInstances(inputs, rows);
}

export function joinRows(replies: readonly Instance[]): Instance {
  const layouts = replies.map(layoutOf);
  const row = layouts.findIndex((layout) => layout !== layouts[0]);
  if (row < 0) return stackInstances(replies);
  const message = `batch=split cannot stack the upstream's outputs: row 0 has ${layouts[0]}, but row ${row} has ${layouts[row]}`;
  throw new FerryError("INTERNAL", message, { fault: "upstream", sent: true });
}
