import type { Case } from "../../fixtures/cases.js";
import { mapValues } from "../../peers/tensor.js";
import { minilmPath } from "../support/minilm.js";
import { fromJson } from "../support/peer.js";
import { runPython } from "../support/process.js";

/** The servers' environments hold different releases of onnxruntime, whose kernels round differently. */
export const TOLERANCE = 1e-5;

/** They differ in both dynamic axes, and the second needs padding. */
const BATCHES = [["Ferries cross."], ["The café opens at nine.", "Rain again?"]];
const TOKENS = { dtype: "int64", shape: [-1, -1] };

export const MINILM_SIGNATURE = {
  inputs: { input_ids: TOKENS, attention_mask: TOKENS, token_type_ids: TOKENS },
  outputs: { last_hidden_state: { dtype: "float32", shape: [-1, -1, 384] } },
};

export async function transformerCases(): Promise<Case[]> {
  const results = await runPython("tools", "matrix/reference.py", [await minilmPath(), BATCHES]);
  return results.map(({ inputs, hidden }) => ({
    name: `transformer [${hidden.shape}]`,
    model: "minilm",
    inputs: mapValues(inputs, fromJson),
    outputs: { last_hidden_state: fromJson(hidden) },
  }));
}
