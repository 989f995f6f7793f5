// A model's status as TF Serving and OVMS both write it: the JSON form of GetModelStatusResponse.
import type { ModelStatus, VersionStatus } from "../ir/backend.js";
import { numericVersion } from "../ir/call.js";

export const STATE_NAMES = {
  loading: "LOADING",
  available: "AVAILABLE",
  unloading: "UNLOADING",
  stopped: "END",
} as const;

export interface VersionDocument {
  readonly version: string;
  readonly state: (typeof STATE_NAMES)[VersionStatus["state"]];
  readonly status: { readonly error_code: "OK" | "UNKNOWN"; readonly error_message: string };
}

export function statusDocument({ versions }: ModelStatus): { model_version_status: VersionDocument[] } {
  return {
    model_version_status: versions.map(({ version, state, error }) => ({
      version: numericVersion(version),
      state: STATE_NAMES[state],
      status: { error_code: error === undefined ? "OK" : "UNKNOWN", error_message: error ?? "" },
    })),
  };
}
