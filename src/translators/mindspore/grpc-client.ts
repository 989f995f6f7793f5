import { z } from "zod";
import type { Endpoint } from "../../ir/backend.js";
import { readingReply } from "../../ir/error.js";
import type { Limits } from "../../ir/limits.js";
import { UNKNOWN_MODEL } from "../../ir/signature.js";
import { toTensor } from "../../ir/to-tensor.js";
import type { Address } from "../../transport/address.js";
import { GrpcClient } from "../../transport/grpc-client.js";
import type { Instance } from "./instance.js";
import { decodeReply, encodeInstance, encodeSpec } from "./messages.js";
import { joinRows, splitRows } from "./split-rows.js";
import { PREDICT } from "./wire.js";

export const GRPC_SETTINGS = {
  batch: z
    .enum(["whole", "split"])
    .optional()
    .describe('"split" sends one instance for each row; by default a call is one instance'),
  instancesField: z
    .literal([2, 3, "2", "3"])
    .optional()
    .describe("3 for MindSpore Serving 1.2 or older; 2 by default"),
};

export function connectGrpc(
  address: Address,
  settings: z.output<z.ZodObject<typeof GRPC_SETTINGS>>,
  limits: Limits,
): Endpoint {
  const client = new GrpcClient(address, limits);
  const split = settings.batch === "split";
  const field = Number(settings.instancesField) === 3 ? "legacy_instances" : "instances";
  return {
    carries: new Set(["methods", "versions"]),
    async infer(request, context): ReturnType<Endpoint["infer"]> {
      const inputs = request.inputs.map((input) => ({ name: input.name, value: toTensor(input) }));
      const instances = split ? splitRows(inputs, limits) : [inputs];
      const message = { servable_spec: encodeSpec(request), [field]: instances.map(encodeInstance) };
      const reply = await client.unary(PREDICT, message, context);
      const replies = readingReply(() => decodeReply(reply, instances.length, limits));
      return { outputs: split ? joinRows(replies) : (replies[0] as Instance), version: request.version };
    },
    describe: async () => UNKNOWN_MODEL,
    async status({ version = "1" }, context): ReturnType<Endpoint["status"]> {
      await client.reach(context);
      return { versions: [{ version, state: "available" }] };
    },
    list: (context) => client.reach(context).then(() => []),
    close: async () => client.close(),
  };
}
