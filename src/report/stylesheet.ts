/** Each status class sets `--ink` and `--wash`, and whatever has that class draws itself with them. */
export const STYLESHEET = `
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --text: #1c2128; --muted: #59636e; --line: #d5dae1;
  --grey: #eef0f3; --bar: #2f6fd0; --red: #c0212d; --red-wash: #fdecec; --green: #17753a; --green-wash: #e2f5e7;
  --amber: #8a5a00; --amber-wash: #fdf3d7; }
@media (prefers-color-scheme: dark) {
  :root { --page: #101418; --card: #181d23; --text: #e4e8ed; --muted: #9aa4b0; --line: #343c46; --grey: #242b33;
    --bar: #5c9bf5; --red: #ff8585; --red-wash: #3c1c1f; --green: #62cf85; --green-wash: #16301f;
    --amber: #e8b647; --amber-wash: #372c12; }
}
.failed { --ink: var(--red); --wash: var(--red-wash); }
.warning { --ink: var(--amber); --wash: var(--amber-wash); }
.passed { --ink: var(--green); --wash: var(--green-wash); }
.unknown, .noted, .path { --ink: var(--muted); --wash: var(--grey); }

* { box-sizing: border-box; print-color-adjust: exact; }
body { max-width: 64rem; margin: 0 auto; padding: 1.5rem 1rem 3rem; background: var(--page); color: var(--text);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 1.4rem; }
h2 { display: flow-root; margin: 0; font-size: 1.05rem; }
p, ul { margin: 0.5rem 0; }
ul { padding-left: 1.2rem; }
li { margin-bottom: 0.2rem; }
.marked { list-style: none; }
.marked > .mark { float: left; margin-left: -1.2rem; }
small, .aside, .caption, .tag { color: var(--muted); }
small { font-size: 0.85rem; font-weight: 400; }
code, pre { font: 0.85rem/1.5 ui-monospace, monospace; background: var(--grey); border-radius: 4px; }
code { padding: 0.1rem 0.3rem; }
pre { margin: 0.4rem 0 0; padding: 0.6rem 0.8rem; white-space: pre-wrap; user-select: all; }
summary { cursor: pointer; color: var(--muted); }
.mark { color: var(--ink); font-weight: 700; }
.scroll { overflow-x: auto; }

.banner { padding: 0.8rem 1rem; border-radius: 8px; background: var(--wash); font-size: 1.05rem; font-weight: 600; }
section { margin: 0.75rem 0; padding: 0.8rem 1rem; border: 1px solid var(--line); border-radius: 8px;
  background: var(--card); break-inside: avoid; }
section:not([class=""]) { border-left: 4px solid var(--ink); }
.tag { float: right; font-weight: 400; }
dl { display: grid; grid-template-columns: 7rem minmax(0, 1fr); gap: 0.5rem; margin: 0.8rem 0 0; padding-top: 0.8rem;
  border-top: 1px solid var(--line); }
dt { font-weight: 600; }
dd { margin: 0; }

.path { display: flex; flex-wrap: wrap; gap: 0.4rem 0; margin: 0.6rem 0; padding: 0; font-size: 0.85rem; }
.path li { display: flex; margin: 0; align-items: center; }
.path li + li::before { content: ""; flex: none; width: 1.6rem; border-top: 2px solid var(--ink); }
.path .failed::before { border-top-style: dotted; }
.hop { padding: 0.2rem 0.6rem; border: 1px solid transparent; border-radius: 6px; background: var(--wash); }
.failed > .hop { border: 1px dashed var(--ink); background: none; }
.stop > .hop { border-style: solid; background: var(--wash); font-weight: 600; }

.ranges { display: grid; grid-template-columns: minmax(0, 2fr) minmax(0, 3fr); gap: 0.5rem 1rem; align-items: center;
  margin: 0.6rem 0; }
.ranges small { display: block; }
.ranges svg { display: block; width: 100%; height: 1.1rem; margin: 2px 0; border-radius: 3px; background: var(--grey);
  fill: var(--bar); }

table { border-spacing: 3px; font-size: 0.85rem; white-space: nowrap; }
th, td { padding: 0.3rem 0.7rem; text-align: left; }
td:first-child { min-width: 10rem; white-space: normal; }
td[class] { border-radius: 4px; background: var(--wash); }
td.failed, td.failed .mark { background: var(--ink); color: var(--card); }

@media (max-width: 40rem) { dl, .ranges { grid-template-columns: minmax(0, 1fr); } }
`;
