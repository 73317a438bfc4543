import type { Finding } from "../../policy/decide.ts";
import type { Answer } from "../answers.ts";
import { type FindingGroup, findingGroupsOf } from "../finding-groups.ts";
import { groupBy } from "../group-by.ts";
import { NO_WEBHOOKS, type NodeRow, nodeDigestOf, type Overview } from "../overview.ts";
import {
  describeCluster,
  factsOf,
  labelledFixesOf,
  labelOf,
  nameOf,
  type Report,
  summaryOf,
  unknownsOf,
} from "../report.ts";
import type { Statement, Status } from "../status.ts";
import { nodePairFigure, nodeTiles, pathFigure, rangesFigure } from "./figures.ts";
import { html, Markup, mark, prose } from "./markup.ts";
import { STYLESHEET } from "./stylesheet.ts";

const MAX_OPEN_ITEMS = 3;

const NODE_LEGEND: Partial<Record<Status, string>> = {
  passed: "whose pods answer",
  failed: "whose pods do not",
  unknown: "not probed, or with no pod to sample",
};

/** One file with no script. Its content security policy lets it load nothing. */
export function renderHtml(report: Report): string {
  const { cluster, overview, answers } = report;
  const entries = findingGroupsOf(report);
  const unknown = unknownsOf(report).map(({ subject, reason }) => html`<li><b>${subject}:</b> ${prose(reason)}</li>`);
  const opening = overview?.outage ?? (answers ? [] : [summaryOf(report)]);
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Reachguard report${cluster?.context && html`: ${cluster.context}`}</title>
<style>${new Markup(STYLESHEET)}</style>
</head>
<body>
<header><h1>Reachguard report</h1>${cluster && html`<p>${describeCluster(cluster)}</p>`}</header>
<main>
${opening.map(banner)}
${answers?.map(answerCard)}
${overview && html`<h2>Findings <small>${summaryOf(report).text}</small></h2>`}
${entries.map(entryCard)}
${overview && overviewSections(overview)}
${unknown.length > 0 && section("Could not check", html`<ul>${unknown}</ul>`)}
</main>
</body>
</html>
`.source;
}

function banner({ status, text }: Statement): Markup {
  return html`<p class="banner ${status}">${mark(status)} ${prose(text)}</p>`;
}

function section(title: string, content: Markup): Markup {
  return html`<h2>${title}</h2><section>${content}</section>`;
}

function list(items: readonly string[]): Markup | false {
  return items.length > 0 && html`<ul>${items.map((item) => html`<li>${prose(item)}</li>`)}</ul>`;
}

/** The rest are behind a disclosure, so that an outage of many nodes does not fill the page. */
function firstFew(items: readonly Markup[]): Markup {
  const rest = items.slice(MAX_OPEN_ITEMS);
  const more = rest.length > 0 && html`<details><summary>More</summary>${rest}</details>`;
  return html`${items.slice(0, MAX_OPEN_ITEMS)}${more}`;
}

function step(label: string, text: string, command?: string): Markup {
  return html`<dt>${label}</dt><dd>${prose(text)}${command && html`<pre>${command}</pre>`}</dd>`;
}

function fixSteps(finding: Finding): Markup[] {
  return labelledFixesOf(finding).map(([label, text]) => step(label, text));
}

function answerCard({ verdict, notes, path, fault, wayOut }: Answer): Markup {
  const steps = [
    ...(fault ? fixSteps(fault) : []),
    ...wayOut.map(({ label, text, command }) => step(label, text, command)),
  ];
  return html`<article class="${verdict.status}">
<h3>${mark(verdict.status)} ${prose(verdict.text)}</h3>
${fault && html`<p class="tags"><code>${labelOf(fault)}</code></p>`}
<p>${prose(notes.join(" "))}</p>
${path && pathFigure(path)}${fault && list(factsOf(fault))}
${steps.length > 0 && html`<dl>${steps}</dl>`}
</article>`;
}

function entryCard(entry: FindingGroup): Markup {
  const { finding, status, blocking } = entry;
  const { figure, location, action, proof } = finding;
  const symptoms = entry.symptoms.map(({ title, text }) => html`<p><b>${title}</b><br>${prose(text)}</p>`);
  const tags = [action, proof, location && `${location.file}:${location.line}`].map(
    (tag) => tag && html`<span>${tag}</span>`,
  );
  return html`<article class="${status}">
<h3>${mark(status)} ${nameOf(finding.object)}</h3>
<p class="tags">${blocking && html`<strong>requests fail now</strong>`}<code>${labelOf(finding)}</code>${tags}</p>
<p>${prose(finding.message)}</p>
${figure && (figure.kind === "path" ? pathFigure(figure) : rangesFigure(figure))}${list(factsOf(finding))}
<dl>${fixSteps(finding)}${symptoms.length > 0 && html`<dt>Same cause</dt><dd>${firstFew(symptoms)}</dd>`}</dl>
</article>`;
}

function overviewSections(overview: Overview): Markup[] {
  const { cni, enforcement, ranges, nodes, mesh } = overview;
  return [
    section("Webhooks", webhookList(overview)),
    section("From the apiserver to each node's pods", nodeSection(nodes)),
    ...(mesh ? [section("Between nodes", nodePairFigure(mesh))] : []),
    section("Service ranges", html`<p>${prose(`${cni}. ${enforcement}`)}</p>${rangesFigure(ranges)}`),
  ];
}

function webhookList({ webhooks, webhooksKnown }: Overview): Markup {
  if (webhooks.length === 0) return html`<p>${NO_WEBHOOKS[webhooksKnown ? "known" : "unknown"]}</p>`;
  return html`${webhooks.map(
    ({ title, status, note, path }) =>
      html`<div class="webhook"><p>${mark(status)} <b>${title}</b> <small>${prose(note)}</small></p>${path && pathFigure(path)}</div>`,
  )}`;
}

function nodeSection(nodes: readonly NodeRow[]): Markup {
  if (nodes.length === 0) return html`<p>None can be seen.</p>`;
  const legend = groupBy(nodes, ({ status }) => status).map(
    ({ length, 0: { status } }) => html`<span>${mark(status)} ${length} ${NODE_LEGEND[status]}</span>`,
  );
  const failing = nodeDigestOf(nodes, 0).paths.map(pathFigure);
  return html`<p class="legend">${legend}</p>${nodeTiles(nodes)}${firstFew(failing)}`;
}
