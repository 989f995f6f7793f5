// MindSpore sends a batch as a list of instances. These turn such a list into tensors with a batch axis, and back.
import { FerryError } from "../../ir/error.js";
import { rowAt, stack } from "../../ir/rows.js";
import type { Tensor } from "../../ir/tensor.js";
import type { NamedValue } from "../../ir/value.js";

export type Instance = readonly NamedValue<Tensor>[];

/** Each instance succeeds or fails on its own. */
export type Outcome = Instance | FerryError;

/** Any other error is a bug, and goes on to the transport, which logs it. */
export function asFailure(error: unknown): FerryError {
  if (error instanceof FerryError) return error;
  throw error;
}

/** Equal for instances that can be stacked, whatever the order of their tensors. */
export function layoutOf(instance: Instance): string {
  return instance
    .map(({ name, value }) =>
      JSON.stringify([name, value.dtype === "string" && value.binary ? "bytes" : value.dtype, value.shape]),
    )
    .sort()
    .join(" ");
}

/** The instances must have one layout. */
export function stackInstances(instances: readonly Instance[]): Instance {
  const rows = new Map<string, Tensor[]>();
  for (const instance of instances)
    for (const { name, value } of instance) {
      if (!rows.has(name)) rows.set(name, []);
      rows.get(name)?.push(value);
    }
  return [...rows].map(([name, tensors]) => ({ name, value: stack(tensors) }));
}

/** Every tensor must have `count` rows. */
export function splitInstances(batch: Instance, count: number): Instance[] {
  return Array.from({ length: count }, (_, row) =>
    batch.map(({ name, value }) => ({ name, value: rowAt(value, row) })),
  );
}
