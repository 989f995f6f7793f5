import { invalid, quote, quoteAll } from "../../ir/error.js";
import { type GrpcRoute, unary } from "../../transport/grpc-routes.js";
import type { Services } from "../translator.js";
import { decodePredictRequest, encodePredictResponse } from "./messages.js";
import { encodeMetadata, METADATA_FIELD } from "./metadata.js";
import { decodeModelSpec } from "./model-spec.js";
import { decodeSessionRequest, encodeSessionResponse } from "./session-messages.js";
import { encodeStatus } from "./status.js";
import { GET_MODEL_METADATA, GET_MODEL_STATUS, PREDICT, SESSION_RUN } from "./wire.js";

export function grpcRoutes({ backend, limits }: Services): readonly GrpcRoute[] {
  return [
    unary(PREDICT, async (message, context) => {
      const request = decodePredictRequest(message, limits);
      return encodePredictResponse(request, await backend.infer(request, context));
    }),
    unary(SESSION_RUN, async (message, context) => {
      const request = decodeSessionRequest(message, limits);
      return encodeSessionResponse(request, await backend.infer(request, context));
    }),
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
