import { type Backend, type CallContext, knownSignature } from "../../ir/backend.js";
import type { ModelRef } from "../../ir/call.js";
import { FerryError } from "../../ir/error.js";
import { matchName } from "../../ir/names.js";
import { rowAt } from "../../ir/rows.js";
import type { TensorSpec } from "../../ir/signature.js";
import { toTensor } from "../../ir/to-tensor.js";
import {
  asFailure,
  type Instance,
  layoutOf,
  type Outcome,
  splitInstances,
  stackInstances,
} from "./instance.js";

/** How many calls one request may have in flight. */
const MAX_CONCURRENT_CALLS = 8;

/** The instances that share one call, each with its position in the request. */
interface Group {
  readonly members: { readonly position: number; readonly instance: Instance }[];
  readonly stacked: boolean;
}

/** Runs a request's instances in as few calls as it can. One that has already failed keeps its error and its place. */
export async function fanOut(
  backend: Backend,
  ref: ModelRef,
  instances: readonly Outcome[],
  context: CallContext,
): Promise<Outcome[]> {
  const signature = await knownSignature(backend, ref, context);
  const outcomes = [...instances];
  const retries: Group[] = [];
  const run = async (group: Group): Promise<void> => {
    context.signal.throwIfAborted();
    const results = await callGroup(backend, ref, group, context);
    for (const [row, member] of group.members.entries()) {
      if (results) outcomes[member.position] = results[row] as Outcome;
      else retries.push({ members: [member], stacked: true });
    }
  };
  await runBounded(groupInstances(instances, signature?.inputs ?? []), run);
  await runBounded(retries, run);
  return outcomes;
}

function groupInstances(instances: readonly Outcome[], specs: readonly TensorSpec[]): Group[] {
  const groups = new Map<string | number, Group>();
  for (const [position, instance] of instances.entries()) {
    if (instance instanceof FerryError) continue;
    const stacked = lacksBatchAxis(instance, specs);
    const key = stacked ? layoutOf(instance) : position;
    const group = groups.get(key) ?? { members: [], stacked };
    group.members.push({ position, instance });
    groups.set(key, group);
  }
  return [...groups.values()];
}

function lacksBatchAxis(instance: Instance, specs: readonly TensorSpec[]): boolean {
  return (
    instance.length > 0 &&
    instance.every(
      ({ name, value }) =>
        matchName(name, specs, instance.length === 1)?.shape?.length === value.shape.length + 1,
    )
  );
}

/** One outcome for each member, or undefined when only a call for each can tell them apart. */
async function callGroup(
  backend: Backend,
  ref: ModelRef,
  { members, stacked }: Group,
  context: CallContext,
): Promise<Outcome[] | undefined> {
  const instances = members.map(({ instance }) => instance);
  try {
    const inputs = stacked ? stackInstances(instances) : (instances[0] as Instance);
    const response = await backend.infer({ ...ref, inputs, stacked }, context);
    const outputs = response.outputs.map((output) => ({ name: output.name, value: toTensor(output) }));
    return stacked ? splitOutputs(outputs, members.length) : [outputs];
  } catch (thrown) {
    const error = asFailure(thrown);
    return error.fault === "caller" && members.length > 1 ? undefined : members.map(() => error);
  }
}

function splitOutputs(outputs: Instance, count: number): Instance[] | undefined {
  // A lone instance owns all of an output that has no batch axis.
  if (count === 1)
    return [
      outputs.map(({ name, value }) => ({ name, value: value.shape[0] === 1 ? rowAt(value, 0) : value })),
    ];
  return outputs.every(({ value }) => value.shape[0] === count) ? splitInstances(outputs, count) : undefined;
}

async function runBounded(groups: readonly Group[], run: (group: Group) => Promise<void>): Promise<void> {
  const queue = groups.values();
  const work = async (): Promise<void> => {
    for (const group of queue) await run(group);
  };
  await Promise.all(Array.from({ length: Math.min(groups.length, MAX_CONCURRENT_CALLS) }, work));
}
