import { z } from "zod";
import type { ModelRef } from "../../ir/call.js";
import type { Services } from "../translator.js";

export const LISTENER_SETTINGS = {
  replyForm: z
    .enum(["typed", "content", "both"])
    .optional()
    .describe(
      "Where TF Serving gRPC replies hold numbers: float_val and the like, tensor_content, or both. Unless set: both when the upstream is OVMS, else typed.",
    ),
  metadataSpelling: z
    .enum(["tfserving", "ovms", "both"])
    .optional()
    .describe(
      "The keys of v1 REST metadata: TF Serving's model_spec, OVMS's modelSpec, or both side by side (the default).",
    ),
};

type Settings = z.output<z.ZodObject<typeof LISTENER_SETTINGS>>;
export type ReplyForm = NonNullable<Settings["replyForm"]>;
export type MetadataSpelling = NonNullable<Settings["metadataSpelling"]>;

export function settingsOf(services: Services, ref: ModelRef): Settings {
  return services.settingsFor(ref) as Settings;
}
