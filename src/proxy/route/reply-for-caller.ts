import type { InferRequest, InferResponse, SequencePlace } from "../../ir/call.js";
import { FerryError } from "../../ir/error.js";
import type { Limits } from "../../ir/limits.js";
import { matchName } from "../../ir/names.js";
import { withUnlisted } from "../../ir/signature.js";
import { amend } from "../../support/amend.js";
import { asksForLoneOutput } from "../binding/bind-outputs.js";
import { bindReply, type ReplyForm, selectOutputs } from "../binding/bind-reply.js";
import { limitRepeats } from "./limit-repeats.js";

/** What the route has made of a call before any target is asked. */
export interface TypedCall {
  /** As the caller sent it, but with the route's default outputs if it names none. */
  readonly request: InferRequest;
  /** In the names of the route's signature, with its JSON typed. */
  readonly typed: InferRequest;
  readonly sequence?: SequencePlace;
}

/**
 * A target's answer, as the caller is to get it. `form` is absent where the target's own metadata is the route's
 * signature, so that it already answers in that form.
 */
export function replyForCaller(
  answer: InferResponse,
  { request, typed, sequence }: TypedCall,
  form: Omit<ReplyForm, "signature" | "limits"> | undefined,
  limits: Limits,
): InferResponse {
  const { signature, outputs: asked = [] } = typed;
  const specs = withUnlisted(signature?.outputs ?? [], signature?.unlisted?.outputs, answer.outputs);
  // An empty protobuf message reads as a reply. Only a call made for its effects may go without the outputs that are due.
  if (specs.length > 0 && answer.outputs.length === 0 && !typed.targets?.length && !sequence)
    throw new FerryError("INTERNAL", "the model returned no outputs", { fault: "upstream", sent: true });
  const lone = asksForLoneOutput(typed);
  const binds = form && signature && specs.length > 0;
  const keys = binds ? asked.map((output) => matchName(output.name, specs, lone) ?? output) : asked;
  const response = binds
    ? bindReply(
        answer,
        keys,
        amend(form, { signature: amend(signature, { outputs: specs }), stacked: request.stacked, limits }),
      )
    : answer;
  const outputs =
    keys.length > 0 ? selectOutputs(response.outputs, request.outputs ?? [], keys, lone) : response.outputs;
  limitRepeats(outputs, limits);
  const version = request.version ?? response.version;
  return version === response.version && outputs === response.outputs
    ? response
    : amend(response, { version, outputs });
}
