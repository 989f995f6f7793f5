// `tensorferry replay` sends stored cases to a target, and reports the replies that differ.

import { ConfigError } from "../../config/error.js";
import { readConfigFile } from "../../config/load/file.js";
import { routeLabel, routeSpecOf, targetsOf } from "../../config/look-up.js";
import type { Config, RouteSpec } from "../../config/specs.js";
import type { Backend } from "../../ir/backend.js";
import type { ModelRef } from "../../ir/call.js";
import { sequenceFinder } from "../../proxy/route/sequence.js";
import { type Sidecar, startSidecar } from "../../sidecar/sidecar.js";
import { shellWord } from "../../support/shell-word.js";
import { withoutQuery } from "../../transport/http/match.js";
import { readCases } from "../../verify/cases/read-cases.js";
import { type CompareSettings, mergeCompareSettings } from "../../verify/compare/settings.js";
import { namesUpTo, type PlannedCase, planReplay } from "../../verify/replay/plan-replay.js";
import { replay } from "../../verify/replay/replay.js";
import { rerunCommand } from "../../verify/replay/rerun-command.js";
import type { Outcome } from "../../verify/verdict/outcome.js";
import { OTHER_MODELS, type Run } from "../../verify/verdict/run.js";
import { keepInputs, textsIn } from "../keep-inputs.js";
import { emitReports } from "../report/emit-reports.js";
import { type ReportFlags, reportFiles } from "../report/options.js";
import { type RuleFlags, rulesOfFlags, ruleWords } from "../report/rule-flags.js";
import { type TargetOptions, targetConfig } from "../target-config.js";
import { progressBar } from "./progress-bar.js";
import { saveRun } from "./save-run.js";

export interface ReplayFlags extends ReportFlags, RuleFlags {
  readonly target: string;
  readonly config?: string;
  readonly case?: readonly string[];
  readonly concurrency?: number;
  readonly rate?: number;
  /** In seconds. */
  readonly timeout?: number;
  /** The old server. */
  readonly noise?: string;
  readonly save?: string;
}

const DEFAULT_CONCURRENCY = 4;
/** A call that is further into its sequence gets no rerun command, as they would grow with the square of its length. */
const MAX_RERUN_CASES = 50;

/** Gives the exit code. Whatever stops the run is a ConfigError, whose code is 2, because 1 means that replies differ. */
export async function replayCommand(dir: string, flags: ReplayFlags): Promise<number> {
  const run = await replayFolder(dir, flags).catch((error: Error) =>
    Promise.reject(new ConfigError(error.message)),
  );
  return emitReports(run, flags);
}

async function replayFolder(dir: string, flags: ReplayFlags): Promise<Run> {
  const { target, rate: callsPerSecond, timeout, noise, save } = flags;
  const { limits, routing } = targetConfig(target, flags);
  const { cases, skipped, gaps } = await readCases(dir, limits);
  if (cases.length === 0) throw new Error([`there are no cases in ${dir}`, ...skipped].join("\n"));
  keepInputs(reportFiles(flags), {
    paths: [dir],
    cases,
    targets: [target],
    config: flags.config,
  });
  const planned = await planReplay(
    cases,
    flags.case,
    (request) => sequenceFinder(targetsOf(routeSpecOf(routing, request)).map(([, spec]) => spec))(request),
    gaps,
  );
  const options = {
    config: flags.config,
    models: [...new Set(planned.map(({ model }) => model))],
    timeoutMs: timeout && Math.round(timeout * 1000),
  };
  const config = targetConfig(target, options);
  const specOf = (ref: ModelRef): RouteSpec => routeSpecOf(config.routing, ref);
  const settingsFor = (ref: ModelRef): CompareSettings =>
    mergeCompareSettings(specOf(ref).compare, rulesOfFlags(flags));
  const labelOf = (ref: ModelRef): string =>
    specOf(ref).model === OTHER_MODELS ? ref.model : routeLabel(specOf(ref), config.routing.routes);
  const routes = [...new Map(planned.map((ref) => [labelOf(ref), ref]))].map(([model, ref]) => ({
    model,
    rules: settingsFor(ref),
    old: `the cases in ${dir}`,
    candidate: target,
  }));
  // Calls that wait for each other would be timed with their wait.
  const isTimed = routes.some(({ rules }) => rules.maxLatencyRatio !== undefined);
  const { concurrency = isTimed ? 1 : DEFAULT_CONCURRENCY } = flags;
  const latencyNote = latencyNoteOf(Math.min(concurrency, planned.length));
  const idle = routing.routes
    .map((route) => routeLabel(route, routing.routes))
    .filter((label) => flags.config !== undefined && !routes.some(({ model }) => model === label));

  const sidecars: Sidecar[] = [];
  const bar = progressBar(planned.length);
  try {
    for (const each of [config, ...(noise === undefined ? [] : [oldConfig(noise, options)])])
      sidecars.push(await startSidecar(each, { listen: false }));
    const [backend, old] = sidecars.map((sidecar) => sidecar.backend) as [Backend, Backend?];
    const saved = save === undefined ? undefined : await saveRun(save, { routes, latencyNote }, flags.config);
    const outcomes = await replay(planned, backend, {
      concurrency,
      callsPerSecond,
      settingsFor,
      labelOf,
      old,
      embedded: target.includes("://") ? undefined : backend,
      onOutcome(outcome, testCase): Promise<void> | undefined {
        bar.advance(outcome.verdict === "differ");
        return saved?.add(outcome, testCase);
      },
    });
    await saved?.close(outcomes);
    const withRerun = (outcome: Outcome, index: number): Outcome => ({
      ...outcome,
      rerun: rerunOf(dir, planned[index] as PlannedCase, flags),
    });
    return {
      kind: "replay",
      target,
      outcomes: outcomes.map(withRerun),
      routes,
      latencyNote,
      notes: [
        ...idle.map((label) => `the route ${label} has no case, so the verdict says nothing of it`),
        ...skipped.map((line) => `skipped ${line}`),
      ],
    };
  } finally {
    bar.close();
    await Promise.all(sidecars.map((sidecar) => sidecar.close()));
  }
}

/** A config lends its upstream's mappings to a target that it does not name. They would be wrong for the old server. */
function oldConfig(url: string, options: TargetOptions): Config {
  const texts = options.config === undefined ? [] : textsIn(readConfigFile(options.config).settings);
  const isNamed = texts.some((text) => withoutQuery(text) === withoutQuery(url));
  return targetConfig(url, isNamed ? options : { ...options, config: undefined });
}

function latencyNoteOf(concurrency: number): string {
  return concurrency === 1
    ? "old as recorded, new at a concurrency of 1"
    : `old as recorded, new at a concurrency of ${concurrency}, so its calls may have queued; --concurrency 1 sends one at a time`;
}

/** It holds no credentials, because a URL cannot and the config is only named. */
function rerunOf(dir: string, planned: PlannedCase, flags: ReplayFlags): string | undefined {
  const [first, ...later] = namesUpTo(planned, MAX_RERUN_CASES);
  if (first === undefined) return undefined;
  const more = [
    ...later.flatMap((name) => ["--case", name]),
    ...(flags.timeout === undefined ? [] : ["--timeout", String(flags.timeout)]),
    ...ruleWords(flags),
  ];
  return [rerunCommand(dir.replace(/^-/, "./-"), first, flags), ...more.map(shellWord)].join(" ");
}
