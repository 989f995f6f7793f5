import { isDeepStrictEqual } from "node:util";
import type { Backend, CallContext } from "../ir/backend.js";
import type { InferRequest, InferResponse, ModelRef } from "../ir/call.js";
import type { CastMode } from "../ir/cast.js";
import { FerryError, invalid, quote, quoteAll } from "../ir/error.js";
import { limitCount, MAX_TENSORS } from "../ir/item-count.js";
import type { Limits } from "../ir/limits.js";
import { matchName } from "../ir/names.js";
import { type ModelInfo, selectSignature } from "../ir/signature.js";
import { toTensor } from "../ir/to-tensor.js";
import { asksForLoneOutput, bindCall, reachesIntoGraph } from "./bind-call.js";
import { completeInputs } from "./bind-inputs.js";
import { conformReply, selectOutputs } from "./conform-reply.js";
import { type Contract, type ContractSources, createContracts, firstOfEachSide } from "./contract.js";
import { type FailoverOptions, failover } from "./failover.js";
import { limitRepeats } from "./limit-repeats.js";
import { mayRepeat } from "./retry.js";
import { isInSequence } from "./sequence.js";

export interface RouteOptions extends ContractSources, FailoverOptions {
  readonly cast: CastMode;
  readonly limits: Limits;
}

/** Presents one signature to callers, whichever target answers. */
export function createRoute(options: RouteOptions): Backend {
  const { primary, fallback, cast, limits, idempotent } = options;
  // Whether images can be decoded is for each target to say.
  const fit = { cast, limits, keepsImages: true };
  const contracts = createContracts(options);
  const targets = fallback ? failover(primary, fallback, options) : primary;

  function bind(request: InferRequest, { firm, observed, borrowed }: Contract): InferRequest {
    if (reachesIntoGraph(request, firm, primary.carries)) return request;
    const lent = firm.inputs.length === 0 && borrowed?.inputs.length ? borrowed.inputs : undefined;
    const inputs = lent ? completeInputs(request.inputs, lent, fit) : request.inputs;
    return { ...bindCall({ ...request, inputs }, firm, fit), signature: firstOfEachSide(firm, observed) };
  }

  async function call(
    request: InferRequest,
    contract: Contract,
    context: CallContext,
  ): Promise<InferResponse> {
    const bound = bind(request, contract);
    refuseUntyped(bound, contract);
    const answer = await targets.infer(bound, context);
    refuseEmpty(bound, answer);
    if (contract.borrowed && answer.servedBy === "upstream") contracts.observe(request, answer);

    const { signature, outputs: asked = [] } = bound;
    const specs = signature?.outputs ?? [];
    const lone = asksForLoneOutput(bound);
    // A target whose own metadata is the signature already answers in that form.
    const declared = (options.signature?.outputs.length ?? 0) > 0;
    const form =
      signature && specs.length > 0 && (declared || answer.servedBy === "fallback")
        ? { signature, declared, cast, limits }
        : undefined;
    const keys = asked.map((output) => (form && matchName(output.name, specs, lone)) ?? output);
    const response = form ? conformReply(answer, keys, form) : answer;
    const outputs =
      keys.length > 0 ? selectOutputs(response.outputs, request.outputs ?? [], keys, lone) : response.outputs;
    limitRepeats(outputs, limits);
    return { ...response, version: request.version ?? response.version, outputs };
  }

  async function infer(request: InferRequest, context: CallContext): Promise<InferResponse> {
    limitCount("the call", request.inputs.length, "inputs", MAX_TENSORS);
    limitCount("the call", request.outputs?.length ?? 0, "requested outputs", MAX_TENSORS);
    const contract = await contracts.of(request, context);
    try {
      return await call(request, contract, context);
    } catch (error) {
      // A refusal may mean that the model has changed under its cached metadata.
      if (!(error instanceof FerryError) || error.fault !== "caller" || context.signal.aborted) throw error;
      await primary.refresh(request, context);
      const fresh = await contracts.of(request, context);
      const unchanged = fresh.primary instanceof Error || isDeepStrictEqual(fresh.primary, contract.primary);
      if (unchanged || !mayRepeat(request, error, idempotent)) throw error;
      return call(request, fresh, context);
    }
  }

  async function describe(ref: ModelRef, context: CallContext): Promise<ModelInfo> {
    const contract = await contracts.of(ref, context);
    if (contract.info.signatures.size === 0 && contract.primary instanceof Error) throw contract.primary;
    return idempotent ? contract.info : { ...contract.info, idempotent };
  }

  /** Where the fallback cannot answer, even an ejected replica is worth a try. */
  function marked(ref: ModelRef, context: CallContext, stateful = false): CallContext {
    return fallback && (stateful || !fallback.coversVersion(ref))
      ? { ...context, bypassesFallback: true }
      : context;
  }

  return {
    infer: (request, context) => infer(request, marked(request, context, isInSequence(request))),
    describe: (ref, context) => describe(ref, marked(ref, context)),
    status: (ref, context) => targets.status(ref, marked(ref, context)),
    list: primary.list,
  };
}

/** An empty protobuf message reads as a reply. Only a call made for its effects may go without the outputs that are due. */
function refuseEmpty(request: InferRequest, { outputs }: InferResponse): void {
  const due = request.signature?.outputs.length && !request.targets?.length && !isInSequence(request);
  if (due && outputs.length === 0)
    throw new FerryError("INTERNAL", "the model returned no outputs", { fault: "upstream", sent: true });
}

/** JSON that no signature has typed can go no further. Names the nearest cause. */
function refuseUntyped({ inputs, method }: InferRequest, { info, primary }: Contract): void {
  const untyped = inputs.find(({ value }) => value.kind === "untyped");
  if (!untyped) return;
  if (primary instanceof Error) throw primary;
  if (!selectSignature(info, method) && info.signatures.size > 0) {
    const names = [...info.signatures.keys()].map((name) => name || "serving_default");
    throw invalid(
      `the model has no signature ${quote(method ?? "serving_default")}; its signatures are ${quoteAll(names)}`,
    );
  }
  toTensor(untyped);
}
