// The page of one run. Each load asks only for what is new.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { capital, clock, compact, dollars, duration, lastPart, whole } from "./format.js";
import { badge, command, fact, icon, meter, pullRequest, tile, tone } from "./parts.js";
import { checks, details, jobs, logs } from "./records.js";
import { here, route } from "./route.js";
import { taskDrawer } from "./task.js";
import { tasks } from "./tasks.js";
import { timeline } from "./timeline.js";

const TABS = { tasks, logs, checks, jobs, details };
const KEPT_OUTPUT = 5000;

export function runPage(id, refresh) {
  const known = { jobs: [], events: [], output: [], checklist: [], cursors: {} };
  let data, task, steering, refusal;

  async function load() {
    const fresh = await ask(`runs/${id}`, known.cursors);
    known.jobs = known.jobs.filter((job) => job.id < known.cursors.job).concat(fresh.jobs);
    known.events = known.events.concat(fresh.events);
    known.output = known.output.concat(fresh.output).slice(-KEPT_OUTPUT);
    known.checklist = fresh.checklist ?? known.checklist;
    known.cursors = fresh.cursors;
    data = { ...fresh, ...known, jobsOf: Map.groupBy(known.jobs, (job) => job.task) };
    await loadTask(route().task);
  }

  async function loadTask(id) {
    const stamp = data.jobsOf
      .get(id)
      ?.map((job) => job.state)
      .join();
    if (id && (task?.id !== id || task.stamp !== stamp)) {
      task = { id, stamp, ...(await ask(`runs/${data.run.id}/task`, { id })) };
    }
  }

  async function steer(control) {
    if (steering || (control === "stop" && !(await confirmed()))) return;
    [steering, refusal] = [true, null];
    refresh();
    await ask(`runs/${id}/${control}`, {}, "POST").catch((error) => (refusal = error.message));
    steering = false;
    refresh();
  }

  const view = () =>
    data && {
      title: `${data.name}: ${data.run.state}`,
      content: [
        heading(data, controls(data.run, steering, steer)),
        refusal && h("p.alert.bad", { role: "alert" }, icon("bad"), refusal),
        verdict(data),
        tiles(data),
        timeline(data),
        tabs(data),
      ],
      aside: route().task && taskDrawer(data, route().task, task),
    };
  return { load, view };
}

function confirmed() {
  const dialog = document.getElementById("confirm");
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((answer) => (dialog.onclose = () => answer(dialog.returnValue === "stop")));
}

function controls(run, steering, steer) {
  const button = (control) => {
    const attributes = { onclick: () => steer(control), "aria-disabled": steering };
    return h(
      control === "stop" ? "button.warn" : "button",
      attributes,
      icon(control),
      capital(control),
    );
  };
  const hold = run.state === "paused" ? "resume" : "pause";
  return !run.ended_at && h("div.buttons", button(hold), button("stop"));
}

function heading({ run, name }, buttons) {
  return h(
    "header.heading",
    h(
      "div.titles",
      h("div.name", h("a.crumb", { href: "#/" }, "Runs"), h("h1.clip", name), badge(run.state)),
      h(
        "div.facts",
        fact("folder", lastPart(run.repository), run.repository),
        fact("branch", run.branch),
        pullRequest(run),
        h("code", run.id),
      ),
    ),
    buttons,
  );
}

function verdict({ run, status, next }) {
  if (run.state === "running" && !run.reason) return null;
  const follows = next && (run.ended_at || run.state === "paused") && command(next);
  return h(`div.alert.${tone(run.state)}`, icon(tone(run.state)), h("p", capital(status)), follows);
}

function tiles({ run, tasks, usage, tokens, eta, now, jobs }) {
  const sessions = jobs.filter((job) => job.usage?.cost_usd).length;
  const blocked = tasks.blocked > 0 && h("span.note", ` ${tasks.blocked} blocked`);
  const elapsed = duration((run.ended_at ?? now) - run.started_at);
  return h(
    "dl.tiles",
    tile(
      "Tasks",
      [`${whole(tasks.done)} of ${whole(tasks.total)}`, blocked],
      meter(tasks.done, tasks.total, run.state),
    ),
    tile(
      "Time",
      elapsed,
      eta >= 1 ? `about ${duration(eta)} left` : `started at ${clock(run.started_at)}`,
    ),
    tile("Tokens", compact(tokens), `${compact(usage.output_tokens)} of output`),
    tile(
      "Cost",
      dollars(usage),
      usage.estimated ? "estimated" : `over ${whole(sessions)} session${sessions === 1 ? "" : "s"}`,
    ),
  );
}

function tabs(data) {
  const shown = Object.hasOwn(TABS, route().tab) ? route().tab : "tasks";
  const links = Object.keys(TABS).map((tab) =>
    h("a", { href: here({ tab }), "aria-current": tab === shown }, capital(tab)),
  );
  return [h("nav.tabs", { "aria-label": "Parts of the run" }, links), TABS[shown](data)];
}
