// The main targets: CPU per call with default settings, against the release, the plain translator or a proxied call.
import { ratioOf } from "../load/statistics.mjs";
import { changesOf } from "../report/changes.mjs";
import { figuresTable, number } from "../report/tables.mjs";
import { judge } from "../report/targets.mjs";
import { NGINX_NOTES } from "../sides/nginx.mjs";
import { RELEASE } from "../sides/release.mjs";
import { nginx, plain, plainTitle, sidecars, together, wayOf } from "../sides/stage.mjs";
import { casesOf, raceCases } from "./cases.mjs";

const [TRANSLATED, RELAYED] = [wayOf("tfs", "kserve"), wayOf("kserve", "kserve")];
const [JSON_CALL, EMBEDDED] = [wayOf("v2", "kserve"), wayOf("tfs", "embedded")];
const released = (way) => ({ ...way, against: `${way.title}, ${RELEASE}` });

/** A row aims for a lower ratio, or for `aimNginx` times nginx's CPU. */
const RACES = [
  {
    cases: casesOf("small", { concurrencies: [16], durationMs: 80, turns: 10 }),
    warmUpCalls: 20_000,
    others: () => nginx("kserve"),
    rows: [
      {
        title: `Four floats, TF Predict to KServe, against ${RELEASE}`,
        way: released(TRANSLATED),
        atMost: 0.8,
        aim: 0.6,
      },
      {
        title: `Four floats, KServe relayed, against ${RELEASE}`,
        way: released(RELAYED),
        atMost: 0.75,
        aimNginx: 2,
      },
      {
        title: `Four floats as v2 JSON, against ${RELEASE}`,
        way: released(JSON_CALL),
        atMost: 0.75,
        aim: 0.5,
      },
    ],
  },
  {
    cases: casesOf("strings", { concurrencies: [16], durationMs: 100, turns: 9 }),
    others: () => plain("v2"),
    rows: [
      {
        title: "1,000 strings as v2 JSON, against the plain translator",
        way: { ...JSON_CALL, against: plainTitle("v2") },
        atMost: 0.67,
        aim: 0.5,
      },
    ],
  },
  {
    cases: casesOf("image", { concurrencies: [8], durationMs: 120, turns: 7 }),
    others: () => nginx("kserve"),
    rows: [
      {
        title: `602 KB, TF Predict to KServe, against ${RELEASE}`,
        way: released(TRANSLATED),
        atMost: 0.75,
        aimNginx: 2,
      },
      {
        title: "602 KB through an embedded model, against the same proxied",
        way: { ...EMBEDDED, against: TRANSLATED.title },
        atMost: 1.5,
        aim: 1,
      },
    ],
  },
];

function targetOf({ title, way, atMost, aim, aimNginx }, results) {
  const named = (wanted) => results.find((each) => each.title === wanted);
  const against = (other) => ratioOf(named(way.title).rounds, other.rounds, "cpuMs");
  const ratio = against(named(way.against));
  const toNginx = named("nginx") && against(named("nginx")).median;
  const reached = aim
    ? `${aim}: ${ratio.median <= aim ? "met" : "missed"}`
    : `${aimNginx}× nginx: ${toNginx ? `${toNginx <= aimNginx ? "met" : "missed"}, ${number(toNginx)}×` : "not run"}`;
  return { ...judge(title, { atMost }, [{ ratio }]), aim: reached };
}

export async function targets(options) {
  const [all, judged] = [[], []];
  for (const { cases, warmUpCalls, others, rows } of RACES) {
    const contenders = () =>
      together(
        sidecars(
          rows.map(({ way }) => way),
          options.profile,
        ),
        others(),
      );
    const results = await raceCases(contenders, cases, { ...options, warmUpCalls });
    all.push(...results);
    if (results.length > 0) judged.push(...rows.map((row) => targetOf(row, results)));
  }
  return {
    blocks: [figuresTable(all, "cpuMs", "CPU against its baseline"), ...NGINX_NOTES],
    targets: judged,
    changes: changesOf(all, "cpuMs"),
  };
}
