// Loads and runs the user's hooks, none of which may hold a call or the process for longer than its time.
import { pathToFileURL } from "node:url";
import { type Context, createContext, Script } from "node:vm";
import type { CallContext } from "../../ir/backend.js";
import { bytesOf } from "../../ir/bytes.js";
import type { InferRequest, InferResponse } from "../../ir/call.js";
import { within } from "../../ir/deadline.js";
import { DTYPES } from "../../ir/dtype.js";
import { FerryError, invalid } from "../../ir/error.js";
import { DEFAULT_LIMITS } from "../../ir/limits.js";
import { tensor, valuesOf } from "../../ir/operations/make-tensor.js";
import type { Signature } from "../../ir/signature.js";
import { checkShape, numericTensor, stringTensor } from "../../ir/tensor.js";
import type { NamedValue } from "../../ir/value.js";
import type { Clock } from "../../support/clock.js";

/** Handed to each hook, so that a hook file needs no imports. Throwing `invalid(text)` refuses the call. */
const TOOLS = { tensor, valuesOf, invalid } as const;

const LOAD_TIMEOUT_MS = 20_000;

export interface Hooks {
  before?(request: InferRequest, tools: typeof TOOLS): InferRequest | Promise<InferRequest>;
  after?(
    response: InferResponse,
    tools: typeof TOOLS,
    request: InferRequest,
  ): InferResponse | Promise<InferResponse>;
}

export interface HookFile {
  readonly path: string;
  /** Absent where there is no such file. */
  readonly changedMs?: number;
}

export interface HookTime {
  /** For each hook. */
  readonly timeoutMs: number;
  readonly clock: Clock;
}

export async function loadHooks({ path, changedMs }: HookFile, clock: Clock): Promise<Hooks> {
  const hooks = await new Promise<Hooks>((resolve, reject) => {
    const late = new Error(`it has not finished loading after ${LOAD_TIMEOUT_MS / 1000} s`);
    const cancelTimer = clock.after(LOAD_TIMEOUT_MS, () => reject(late));
    // Modules are cached by URL, and a reload should see an edit.
    import(`${pathToFileURL(path).href}?${changedMs}`).then(resolve, reject).finally(cancelTimer);
  }).catch((cause: NodeJS.ErrnoException | undefined) => {
    const missing = cause?.code === "ERR_MODULE_NOT_FOUND" && changedMs === undefined;
    const reason = missing ? "no such file" : String(cause?.message ?? cause).split("\n")[0];
    throw new Error(`cannot load the hooks in ${path}: ${reason}`, { cause });
  });
  if (typeof hooks.before !== "function" && typeof hooks.after !== "function") {
    throw new Error(`${path} exports neither a "before" nor an "after" function`);
  }
  return hooks;
}

/** Runs the user's code around `send`. */
export async function throughHooks(
  { before, after }: Hooks,
  request: InferRequest,
  context: CallContext,
  time: HookTime,
  send: (request: InferRequest) => Promise<InferResponse>,
): Promise<InferResponse> {
  // `after` may build the outputs asked for from any of the target's.
  const open = after ? { ...request, outputs: undefined, signature: undefined } : request;
  const shown = { ...open, inputs: open.inputs.map(withBuffers) };
  const response = await send(
    before ? await guarded("before", "inputs", () => before(shown, TOOLS), context, time) : open,
  );
  if (!after) return response;
  const reply = { ...response, outputs: response.outputs.map(withBuffers) };
  return guarded(
    "after",
    "outputs",
    () => after(reply, TOOLS, { ...request, inputs: shown.inputs }),
    context,
    time,
  );
}

/** A hook may call `toString` on a string, which gives its text only if it is a Buffer. Decoders make plainer views. */
function withBuffers(named: NamedValue): NamedValue {
  const { value } = named;
  if (value.kind !== "tensor" || value.dtype !== "string") return named;
  return { ...named, value: { ...value, data: value.data.map(bytesOf) } };
}

/** A side that a hook may change is unknown until the route declares it. */
export function behindHooks(signature: Signature, { before, after }: Hooks): Signature {
  return { ...signature, ...(before && { inputs: [] }), ...(after && { outputs: [] }) };
}

async function guarded<Key extends string, T extends Record<Key, readonly NamedValue[]>>(
  hook: string,
  key: Key,
  run: () => T | Promise<T>,
  context: CallContext,
  { timeoutMs, clock }: HookTime,
): Promise<T> {
  const failure = (what: string, cause?: unknown): FerryError =>
    new FerryError("INTERNAL", `the "${hook}" hook ${what}`, { fault: "sidecar", cause });
  // The fault is not the upstream's, so no fallback answers in its place.
  const late = (limit: string): FerryError =>
    new FerryError("DEADLINE_EXCEEDED", `the "${hook}" hook did not finish within ${limit}`, {
      fault: "sidecar",
    });

  async function attempt(): Promise<T> {
    try {
      return await interruptible(run, timeoutMs);
    } catch (error) {
      if (error instanceof FerryError) throw error;
      if ((error as NodeJS.ErrnoException | undefined)?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT")
        throw late(own);
      throw failure("threw an error; the sidecar's log has it", error);
    }
  }

  const own = `${timeoutMs} ms (timeoutMs)`;
  const limit =
    (context.deadlineMs ?? Number.POSITIVE_INFINITY) - clock.now() < timeoutMs
      ? "the caller's deadline"
      : own;
  const result = await within(timeoutMs, context, clock, attempt).catch((error: FerryError) => {
    const isLate =
      error.code === "DEADLINE_EXCEEDED" && error.fault === "upstream" && !context.signal.aborted;
    throw isLate ? late(limit) : error;
  });
  try {
    if (!Array.isArray(result?.[key])) throw invalid(`it has no "${key}" list`);
    result[key].forEach(checkValue);
  } catch (error) {
    throw failure(`returned a bad value: ${(error as Error).message}`);
  }
  return result;
}

let caller: { readonly script: Script; readonly scope: Context } | undefined;

/** No timer fires while a hook loops, but node:vm can stop it. That covers a hook up to its first `await`. */
function interruptible<T>(run: () => T, timeoutMs: number): T {
  caller ??= { script: new Script("run()"), scope: createContext() };
  const { script, scope } = caller;
  scope.run = run;
  try {
    return script.runInContext(scope, { timeout: timeoutMs, displayErrors: false });
  } finally {
    scope.run = undefined;
  }
}

function checkValue({ name, value }: NamedValue): void {
  if (typeof name !== "string" || typeof value?.kind !== "string")
    throw invalid("each item must be { name, value }, with a value such as tensor() makes");
  if (value.kind !== "tensor") return;
  const chunks: unknown[] = [value.data].flat();
  if (!DTYPES.includes(value.dtype) || !chunks.every((chunk) => chunk instanceof Uint8Array))
    throw invalid("make each tensor with tensor()");
  checkShape(name, value.shape, DEFAULT_LIMITS);
  if (value.dtype === "string") stringTensor(name, value.shape, value.data);
  else if (numericTensor(name, value.dtype, value.shape, value.data).data !== value.data)
    throw invalid("make a bool tensor with tensor(), which writes every true as 1");
}
