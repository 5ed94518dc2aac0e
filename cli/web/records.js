// The tabs that list what a run has recorded: its log, checks, jobs and details.

import { h } from "./dom.js";
import { clock, date, dollars, duration } from "./format.js";
import { badge, card, empty, paged, pullRequest, table } from "./parts.js";
import { here, route } from "./route.js";
import { jobName } from "./timeline.js";

const LINES_SHOWN = 500;
const ROWS_SHOWN = 200;
const EVENT_TONES = {
  good: ["task-done", "pr", "resumed"],
  held: ["waiting", "paused", "retry", "denied", "recovered"],
  bad: ["task-blocked", "halt", "error"],
};

export function logs({ events, output }) {
  const withAgent = route().agent !== "off";
  const entries = withAgent ? [...events, ...output].sort((a, b) => a.ts - b.ts) : events;
  const [shown, pager] = paged("lines", entries, LINES_SHOWN);
  const choice = (label, agent) =>
    h("a", { href: here({ agent, lines: null }), "aria-current": withAgent === !agent }, label);
  const filter = h(
    "nav.segments",
    { "aria-label": "Filter" },
    choice("Everything", null),
    choice("Events", "off"),
  );
  return card("Log", filter, h("div.log", { tabindex: 0, role: "log" }, shown.map(line)), pager);
}

function line({ name, summary, ts, data }) {
  const isRed = data.verdict === "red" || data.code > 0;
  const own = isRed
    ? "bad"
    : Object.keys(EVENT_TONES).find((kind) => EVENT_TONES[kind].includes(name));
  const isOutput = name === "output";
  const text = isOutput ? [h("span.source.clip", data.task), summary] : summary;
  return h(
    `div.line.${isOutput ? "output" : (own ?? "plain")}`,
    h("time", clock(ts)),
    h("span", text),
  );
}

export function checks({ run, events }) {
  const named = (...names) => events.filter((event) => names.includes(event.name));
  const [shown, pager] = paged("checks", named("check"), ROWS_SHOWN);
  const [ci, noPr] = [named("ci").at(-1), named("no-pr").at(-1)];
  const awaited = !run.ended_at && run.phase === "ci";
  const state = ci
    ? badge(ci.data.verdict, `CI: ${ci.data.verdict}`)
    : awaited && badge("waiting", "CI: waiting");
  const pr = run.pr
    ? h(
        "div.prose",
        h("p.facts", pullRequest(run), run.pr_url),
        ci?.data.checks.length > 0 && h("p", ci.data.checks.join(", ")),
      )
    : empty(noPr ? `None: ${noPr.data.reason}.` : "None has been opened.");
  const columns = [
    ["Command", "wide", ({ data }) => h("code", data.command)],
    ["Result", "state", ({ data }) => badge(data.verdict)],
    ["Level", "figure.minor", ({ data }) => data.level],
    ["Commit", "figure.minor", ({ data }) => h("code", data.commit.slice(0, 8))],
    ["At", "figure.minor", ({ ts }) => clock(ts)],
  ];
  const list = shown.length
    ? table(columns, shown, (event) => event.ts)
    : empty("No check has run.");
  return [card("Pull request", state, pr), card("Checks", pager, list)];
}

export function jobs({ jobs, now }) {
  const [shown, pager] = paged("jobs", jobs, ROWS_SHOWN);
  const name = (job) => [
    job.task ? h("a.row-link", { href: here({ task: job.task }) }, jobName(job)) : jobName(job),
    h("span.note", job.summary || (job.waiting_for && `for ${job.waiting_for}`)),
  ];
  const columns = [
    ["#", "index", (job) => job.id],
    ["Job", "wide", name],
    ["State", "state", (job) => badge(job.state)],
    ["Attempts", "figure.minor", (job) => job.attempts],
    [
      "Time",
      "figure.minor",
      (job) => job.started_at && duration((job.ended_at ?? now) - job.started_at),
    ],
    ["Cost", "figure.minor", (job) => job.usage && dollars(job.usage)],
  ];
  return card(
    "Jobs",
    pager,
    table(columns, shown, (job) => job.id),
  );
}

export function details({ run }) {
  const facts = {
    Run: run.id,
    Plan: run.plan,
    Repository: run.repository,
    Worktree: run.worktree,
    Branch: run.branch,
    Phase: run.phase,
    Worker: run.worker,
    Started: date(run.started_at),
    Ended: run.ended_at && date(run.ended_at),
    "Exit code": run.exit_code?.toString(),
    "Last failure": run.last_failure?.message,
  };
  const given = Object.entries(facts).filter(([, value]) => value);
  return card(
    "Details",
    null,
    h(
      "dl.details",
      given.map(([name, value]) => [h("dt", name), h("dd", value)]),
    ),
  );
}
