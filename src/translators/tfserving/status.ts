// GetModelStatus, to and from the IR.
import { STATE_NAMES, statusDocument } from "../../codecs/model-status.js";
import type { ModelStatus, VersionStatus } from "../../ir/backend.js";
import { STATUS_CODES } from "../../ir/error.js";
import { scrub, upstreamError } from "../../transport/upstream-error.js";
import type { StatusResponse } from "./wire.js";

export const STATE_NUMBERS: ReadonlyMap<string, number> = new Map([
  ["LOADING", 20],
  ["AVAILABLE", 30],
  ["UNLOADING", 40],
  ["END", 50],
]);

const STATES = new Map(
  Object.entries(STATE_NAMES).map(([state, name]) => [
    STATE_NUMBERS.get(name),
    state as VersionStatus["state"],
  ]),
);

export function encodeStatus(modelStatus: ModelStatus): StatusResponse {
  return {
    model_version_status: statusDocument(modelStatus).model_version_status.map(
      ({ version, state, status }) => ({
        version,
        state: STATE_NUMBERS.get(state) as number,
        status: { ...status, error_code: STATUS_CODES.indexOf(status.error_code) },
      }),
    ),
  };
}

export function decodeStatus({ model_version_status: versions }: StatusResponse): ModelStatus {
  if (versions.length === 0) throw upstreamError("NOT_FOUND", "the upstream lists no version of the model");
  return {
    versions: versions.map(({ version, state, status }) => ({
      version: String(version),
      // The states that remain, UNKNOWN and START, come before loading.
      state: STATES.get(state) ?? "loading",
      error: status?.error_code ? scrub(status.error_message) : undefined,
    })),
  };
}
