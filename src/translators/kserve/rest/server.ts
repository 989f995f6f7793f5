// Serves the KServe v2 REST API to callers, under /v2.

import { parseJson } from "../../../codecs/json/node.js";
import type { CallContext } from "../../../ir/backend.js";
import type { ModelRef } from "../../../ir/call.js";
import { selectSignature } from "../../../ir/signature.js";
import { inSlices } from "../../../ir/slices/in-slices.js";
import { andThen, type Eventually, promised } from "../../../support/eventually.js";
import {
  type HttpApi,
  type HttpReply,
  type HttpRoute,
  jsonErrorReply,
  jsonReply,
} from "../../../transport/http/api.js";
import type { Services } from "../../translator.js";
import { inferClassified } from "../classification.js";
import { encodeMetadata, isModelReady, modelRef, SERVER_METADATA } from "../metadata.js";
import { encodeConfig } from "../model-config.js";
import { repositoryIndex } from "../repository-index.js";
import { bareInput } from "./bare-input.js";
import { jsonLength } from "./body.js";
import { compressReply } from "./compress-reply.js";
import { decodeRestRequest, encodeRestResponse, type RestCall } from "./messages.js";

export function restServer(services: Services): HttpApi {
  const { backend, limits } = services;

  function readCall(ref: ModelRef, context: CallContext, body: Uint8Array): Eventually<RestCall> {
    const received = { headers: context.headers, body };
    if (body.length === 0 || jsonLength(received) > 0)
      return inSlices(context, () => decodeRestRequest(ref, received, limits));
    return backend.describe(ref, context).then((info) => ({
      request: { ...ref, inputs: [bareInput(selectSignature(info), body)] },
      wantsBinary: () => true,
    }));
  }

  function answer(call: RestCall, context: CallContext): Promise<HttpReply> {
    return inferClassified(services, call.request, context).then((response) =>
      andThen(
        inSlices(context, () => encodeRestResponse(call, response)),
        (reply) => compressReply(reply, context),
      ),
    );
  }

  return {
    errorReply: jsonErrorReply,
    routes: [
      { method: "GET", pattern: /^\/v2$/, handle: async () => jsonReply(SERVER_METADATA) },
      {
        method: "GET",
        pattern: /^\/v2\/health\/live$/,
        probe: true,
        handle: async () => jsonReply({ live: true }),
      },
      {
        method: "GET",
        pattern: /^\/v2\/health\/ready$/,
        probe: true,
        handle: async () => readyReply({ ready: await services.isReady() }),
      },
      modelRoute("GET", "", async (ref, context) =>
        jsonReply(encodeMetadata(ref, await backend.describe(ref, context))),
      ),
      modelRoute("GET", "/ready", async (ref, context) =>
        readyReply({ name: ref.model, ready: await isModelReady(backend, ref, context) }),
      ),
      modelRoute("POST", "/infer", (ref, context, body) =>
        promised(() => andThen(readCall(ref, context, body), (call) => answer(call, context))),
      ),
      modelRoute("GET", "/config", async (ref, context) =>
        jsonReply(encodeConfig(ref, await backend.describe(ref, context), String)),
      ),
      {
        method: "POST",
        pattern: /^\/v2\/repository\/index$/,
        handle: async ({ body }, context) =>
          jsonReply(await repositoryIndex(backend, asksOnlyReady(body), context)),
      },
    ],
  };
}

function modelRoute(
  method: HttpRoute["method"],
  suffix: string,
  handle: (ref: ModelRef, context: CallContext, body: Uint8Array) => Promise<HttpReply>,
): HttpRoute {
  return {
    method,
    pattern: new RegExp(`^/v2/models/(?<model>[^/]+)(?:/versions/(?<version>[^/]+))?${suffix}$`),
    handle: ({ params, body }, context) =>
      handle(modelRef(params.model as string, params.version), context, body),
  };
}

/** tritonclient posts no body at all. */
function asksOnlyReady(body: Uint8Array): boolean {
  return body.length > 0 && (parseJson(body).fields("the body").get("ready")?.boolean('"ready"') ?? false);
}

/** KServe's client reads the body, and tritonclient only the status. */
function readyReply(document: { name?: string; ready: boolean }): HttpReply {
  return jsonReply(document, document.ready ? 200 : 503);
}
