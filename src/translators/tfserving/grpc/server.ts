// Serves TF Serving's gRPC API to callers: Predict, SessionRun, Classify, Regress, MultiInference, metadata and status.

import type { InferRequest, InferResponse, ModelRef } from "../../../ir/call.js";
import { invalid, quote, quoteAll } from "../../../ir/error.js";
import type { Limits } from "../../../ir/limits.js";
import { inSlices } from "../../../ir/slices/in-slices.js";
import { amend } from "../../../support/amend.js";
import { andThen } from "../../../support/eventually.js";
import type { GrpcMethod } from "../../../transport/grpc/method.js";
import { type GrpcRoute, unary } from "../../../transport/grpc/server/routes.js";
import type { Services } from "../../translator.js";
import { OVMS_PLATFORM } from "../dialect.js";
import { CLASSIFY, MULTI_INFERENCE, REGRESS } from "../example-wire.js";
import { decodeInput } from "../examples.js";
import { encodeMetadata, METADATA_FIELD } from "../metadata.js";
import { decodeModelSpec } from "../model-spec.js";
import { type ReplyForm, settingsOf } from "../settings.js";
import { encodeStatus } from "../status.js";
import { classify, regress, runTasks } from "../tasks.js";
import { GET_MODEL_METADATA, GET_MODEL_STATUS, PREDICT, SESSION_RUN } from "../wire.js";
import { decodePredictRequest, encodePredictResponse } from "./messages.js";
import { decodeSessionRequest, encodeSessionResponse } from "./session-messages.js";

export function grpcRoutes(services: Services): readonly GrpcRoute[] {
  const { backend, limits } = services;

  /** Clients written for OVMS may read only tensor_content, and those written for TF Serving only typed fields. */
  function replyForm(ref: ModelRef, { platform }: InferResponse): ReplyForm {
    return settingsOf(services, ref).replyForm ?? (platform === OVMS_PLATFORM ? "both" : "typed");
  }

  function inference<Req, Res>(
    method: GrpcMethod<Req, Res>,
    decode: (message: Req, limits: Limits) => InferRequest,
    encode: (request: InferRequest, response: InferResponse, form: ReplyForm) => Res,
  ): GrpcRoute {
    return unary(method, (message, context) =>
      andThen(
        inSlices(context, () => decode(message, limits)),
        (request) =>
          backend
            .infer(amend(request, { knowsNames: true }), context)
            .then((response) =>
              inSlices(context, () => encode(request, response, replyForm(request, response))),
            ),
      ),
    );
  }

  return [
    inference(PREDICT, decodePredictRequest, encodePredictResponse),
    inference(SESSION_RUN, decodeSessionRequest, encodeSessionResponse),
    unary(CLASSIFY, async (message, context) =>
      classify(services, decodeModelSpec(message), decodeInput(message.input), context),
    ),
    unary(REGRESS, async (message, context) =>
      regress(services, decodeModelSpec(message), decodeInput(message.input), context),
    ),
    unary(MULTI_INFERENCE, async (message, context) => ({
      results: await runTasks(services, message, context),
    })),
    unary(GET_MODEL_METADATA, async (message, context) => {
      const fields = message.metadata_field;
      if (fields.length === 0 || fields.some((field) => field !== METADATA_FIELD))
        throw invalid(
          `metadata_field must be ${quote(METADATA_FIELD)}, but the request has ${quoteAll(fields)}`,
        );
      const ref = decodeModelSpec(message);
      return encodeMetadata(ref, await backend.describe(ref, context));
    }),
    unary(GET_MODEL_STATUS, async (message, context) =>
      encodeStatus(await backend.status(decodeModelSpec(message), context)),
    ),
  ];
}
