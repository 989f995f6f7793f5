import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Backend } from "../ir/backend.js";
import type { InferResponse } from "../ir/call.js";
import { toFerryError } from "../ir/error.js";

const MAX_MODEL_LABELS = 1000;

export interface Metrics {
  readonly registry: Registry;
  /** Counts and times the calls that one protocol's listener makes. */
  measure(inner: Backend, protocol: string): Backend;
}

type Routes = () => readonly { readonly model: string; readonly embedded?: { readonly provider: string } }[];

/** A model gets its own label once it is configured or has answered, so made-up names cannot grow the metrics. */
export function createMetrics(configuredModels: readonly string[], routes: Routes): Metrics {
  const registry = new Registry();
  const known = new Set(configuredModels);
  const calls = new Counter({
    name: "tensorferry_calls_total",
    help: "Inference calls, by who answered and how they ended",
    labelNames: ["model", "protocol", "backend", "code"],
    registers: [registry],
  });
  const duration = new Histogram({
    name: "tensorferry_call_duration_seconds",
    help: "Time from a decoded call to its result",
    labelNames: ["model", "protocol", "backend"],
    buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30],
    registers: [registry],
  });
  new Gauge({
    name: "tensorferry_model_info",
    help: "1 for each embedded model, with the execution provider that it runs on",
    labelNames: ["model", "provider"],
    registers: [registry],
    collect(): void {
      this.reset();
      for (const { model, embedded } of routes())
        if (embedded) this.set({ model, provider: embedded.provider }, 1);
    },
  });

  function measure(inner: Backend, protocol: string): Backend {
    return {
      ...inner,
      async infer(request, context): Promise<InferResponse> {
        const startMs = performance.now();
        const record = (backend: string, code: string): void => {
          const labels = { model: known.has(request.model) ? request.model : "", protocol, backend };
          calls.inc({ ...labels, code });
          duration.observe(labels, (performance.now() - startMs) / 1000);
        };
        try {
          const response = await inner.infer(request, context);
          if (known.size < MAX_MODEL_LABELS) known.add(request.model);
          record(response.servedBy ?? "", "OK");
          return response;
        } catch (error) {
          record("", toFerryError(error).code);
          throw error;
        }
      },
    };
  }

  return { registry, measure };
}
