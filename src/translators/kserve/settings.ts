import { z } from "zod";
import type { ModelRef } from "../../ir/call.js";
import type { Services } from "../translator.js";

export const listenerSettings = {
  kserveContents: z
    .enum(["mirror", "raw"])
    .optional()
    .describe(
      "Whether a KServe gRPC reply has its request's form, as from MLServer (the default), or is always raw, as from Triton and OVMS.",
    ),
  kserveStream: z
    .enum(["wrapped", "bare"])
    .optional()
    .describe(
      "Whether ModelStreamInfer wraps its replies, as Triton does (the default), or sends them bare, as MLServer does.",
    ),
  kserveClassLabels: z
    .record(z.string(), z.array(z.string()))
    .optional()
    .describe("By output name, the label of each class, which KServe's classification extension appends."),
};

export function settingsOf(
  services: Services,
  ref: ModelRef,
): z.output<z.ZodObject<typeof listenerSettings>> {
  return services.settingsFor(ref);
}
