import { collect } from "../../codecs/collect.js";
import { readSafetensors } from "../../codecs/safetensors/read.js";
import { writeSafetensors } from "../../codecs/safetensors/write.js";
import {
  assumedReady,
  type CallContext,
  contextWith,
  type Endpoint,
  type ModelStatus,
} from "../../ir/backend.js";
import type { InferResponse } from "../../ir/call.js";
import { FerryError, readingReply } from "../../ir/error.js";
import { type Limits, limitsOf } from "../../ir/limits.js";
import { charged } from "../../ir/memory/charge.js";
import { UNKNOWN_MODEL } from "../../ir/signature.js";
import type { Address } from "../../transport/address.js";
import { GrpcClient } from "../../transport/grpc/client/client.js";
import { upstreamError } from "../../transport/upstream-error.js";
import { formatInferReference } from "./reference.js";
import { isNotFound, readStored, storeClient } from "./store-client.js";
import { TensorClient } from "./tensor-client.js";
import { GetTensorInfo } from "./wire.js";

/** The protocol cannot be asked which models a peer has, so only these words show that it lacks one. */
const NO_SUCH_MODEL = /\b(?:unknown|no(?: such)?) model\b/i;

/** Inference on a peer that resolves `infer/` references: put the inputs, name them, and get the outputs. */
export function connectGrpc(address: Address, limits: Limits): Endpoint {
  const client = new GrpcClient(address, limits);
  const tensors = new TensorClient(client);
  const store = storeClient(client);

  // GetTensor could run the model too, but would not tell the CID to check the outputs against.
  async function run(model: string, inputsCid: string, context: CallContext): Promise<string> {
    try {
      return readStored(await tensors.info(formatInferReference(model, inputsCid), context)).cid;
    } catch (error) {
      // NOT_FOUND is about the model only if the inputs are still stored. If they are gone, `stat` throws that error
      // instead.
      if (!isNotFound(error)) throw error;
      await store.stat(inputsCid, context);
      throw NO_SUCH_MODEL.test(error.message) ? error.with({ turnedAway: "noModel" }) : error;
    }
  }

  async function download(outputsCid: string, context: CallContext): Promise<Uint8Array> {
    try {
      return await collect(store.get(outputsCid, context), "the file of outputs", limitsOf(limits, context));
    } catch (error) {
      context.signal.throwIfAborted();
      // The model has run, even if this request was never sent.
      if (isNotFound(error) || (error instanceof FerryError && error.code === "UNAVAILABLE" && !error.sent))
        throw upstreamError("UNAVAILABLE", `the upstream lost the outputs: ${error.message}`);
      return readingReply(() => {
        throw error;
      });
    }
  }

  return {
    carries: new Set(),
    protocolLimits: { lacks: ["outputs", "metadata", "readiness"] },
    async infer({ model, inputs }, context): Promise<InferResponse> {
      const stored = await store.put(writeSafetensors(inputs), context, { ephemeral: true });
      const outputsCid = await run(model, stored.cid, context);
      // The caller gets the reply headers of the request that ran the model.
      const file = await download(outputsCid, contextWith(context, { onReplyHeaders: undefined }));
      return { outputs: charged(context, () => readingReply(() => readSafetensors(file, limits))) };
    },
    describe: async () => UNKNOWN_MODEL,
    async status(_ref, context): Promise<ModelStatus> {
      await client.reach(context);
      return assumedReady();
    },
    async list(context): Promise<string[]> {
      await client.reach(context);
      return [];
    },
    servesInference: (_model, context) => client.hasMethod(GetTensorInfo, context),
    close: store.close,
  };
}
