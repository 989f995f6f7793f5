// Keeps the routes in force in step with the config's edits, and with what the two sides and their callers show.

import { routeLabel } from "../../config/look-up.js";
import { unlessAborted } from "../../support/call-signal.js";
import type { Clock } from "../../support/clock.js";
import { textOf } from "../../support/follow-file.js";
import { hashOf } from "../../support/pool.js";
import { formatNote } from "../../verify/mapping/plan.js";
import { followCalls } from "../../verify/migration/seen-calls.js";
import { fileIn } from "../../verify/migration/state.js";
import type { Display } from "./display.js";
import type { ServedFolder } from "./folder.js";
import { createMapper } from "./mapper.js";
import { isMoving, type Setup } from "./setup.js";

/** How long to wait before a side or a config that could not be read is tried again. */
const RETRY_MS = 2000;

export interface MigrationOptions {
  readonly display: Display;
  readonly clock: Pick<Clock, "now">;
  /** Gives up the start, and any wait for a side's metadata. */
  readonly stop?: AbortSignal;
}

export interface Mapping {
  update(folder: ServedFolder): Promise<void>;
  /** What the config still lacks for the whole move to be proved. */
  waits(folder: ServedFolder): string[];
}

export function followMapping(setup: Setup, { display, clock, stop }: MigrationOptions): Mapping {
  const file = fileIn(setup.dir, "config");
  const survey = createMapper(setup);
  const seenCalls = followCalls(fileIn(setup.dir, "calls"));
  const noted = new Set<string>();
  let surveyed: { key?: string; waits: string[]; retryAt: number } = {
    waits: ["the two sides have not been read yet"],
    retryAt: 0,
  };
  let edit: { text?: string; mistake?: string; retryAt: number } | undefined;

  async function followEdits(folder: ServedFolder): Promise<void> {
    const text = textOf(file);
    if (!folder.isEdited()) edit = undefined;
    // The first half of a file that is being written may be a valid config, so it must be seen twice.
    else if (!edit || edit.text !== text) edit = { text, retryAt: 0 };
    else if (clock.now() >= edit.retryAt) {
      const { mistake } = edit;
      try {
        await folder.advance();
        display.say(`Read ${file} again.`);
        edit = undefined;
      } catch (error) {
        const { message } = error as Error;
        if (message !== mistake) display.say(`The edit is not in force: ${message}`);
        edit = { text, mistake: message, retryAt: clock.now() + RETRY_MS };
      }
    }
  }

  async function addRoutes(folder: ServedFolder): Promise<void> {
    const { routes, basis } = folder.written();
    const seen = await seenCalls();
    const key = hashOf([basis, seen]);
    if (key === surveyed.key && clock.now() < surveyed.retryAt) return;
    const { mapped, notes, waits, isBlocked } = await unlessAborted(survey(routes, seen), stop);
    // Recording begins with the first survey, so that it takes no call of a model which that has mapped.
    if (mapped.length > 0 || surveyed.key === undefined) await folder.add(mapped);
    surveyed = { key, waits, retryAt: isBlocked ? clock.now() + RETRY_MS : Number.POSITIVE_INFINITY };
    for (const line of notes.map(formatNote).filter((each) => !noted.has(each))) {
      noted.add(line);
      display.say(line);
    }
    if (mapped.length > 0) display.say(`Wrote the mapping to ${file}`);
  }

  return {
    async update(folder): Promise<void> {
      await followEdits(folder);
      if (!edit && folder.state().stage !== "done") await addRoutes(folder);
    },
    waits(folder): string[] {
      const { routes } = folder.written();
      const forbidden = routes
        .filter(({ model, idempotent }) => isMoving(setup, model) && idempotent === false)
        .map(
          (route) =>
            `${routeLabel(route, routes)}: "idempotent: false" keeps its calls from running on both sides, so none can be compared`,
        );
      return [
        ...(edit?.mistake ? [`the edit of ${file} has a mistake`] : []),
        ...surveyed.waits,
        ...forbidden,
      ];
    },
  };
}
