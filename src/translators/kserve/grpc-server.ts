import { type GrpcRoute, unary } from "../../transport/grpc-routes.js";
import type { Services } from "../translator.js";
import { decodeRequest, encodeResponse, formOf } from "./messages.js";
import { encodeMetadata, isModelReady, modelRef, SERVER_METADATA } from "./metadata.js";
import { RPC } from "./wire.js";

export function grpcServer(services: Services): GrpcRoute[] {
  const { backend, limits } = services;
  return [
    unary(RPC.serverLive, async () => ({ live: true })),
    unary(RPC.serverReady, async () => ({ ready: await services.isReady() })),
    unary(RPC.serverMetadata, async () => SERVER_METADATA),
    unary(RPC.modelReady, async ({ name, version }, context) => ({
      ready: await isModelReady(backend, modelRef(name, version), context),
    })),
    unary(RPC.modelMetadata, async ({ name, version }, context) => {
      const ref = modelRef(name, version);
      return encodeMetadata(ref, await backend.describe(ref, context));
    }),
    unary(RPC.modelInfer, async (message, context) => {
      const request = decodeRequest(message, limits);
      // Clients read the form that they send: tritonclient only raw, and many hand-written ones only typed.
      return encodeResponse(request, await backend.infer(request, context), formOf(message));
    }),
  ];
}
