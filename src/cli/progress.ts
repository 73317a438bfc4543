import { wrap } from "../report/terminal.ts";
import { oneLine } from "../util/text/printable.ts";

const FRAME_INTERVAL_MS = 100;
const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";

/** A few lines that rewrite themselves on a terminal's standard error. Anywhere else it writes nothing. */
export class Progress {
  #timer: NodeJS.Timeout | undefined;
  readonly #started = performance.now();
  #text = "";
  /** Set until they have been drawn. */
  #newParagraphs: (() => readonly string[]) | undefined;
  #rowsAbove = 0;

  constructor() {
    if (process.stderr.isTTY && process.env.TERM !== "dumb")
      this.#timer = setInterval(() => this.#draw(), FRAME_INTERVAL_MS).unref();
  }

  show(text: string): void {
    this.#text = text;
  }

  /** Shows what is known so far above the spinner, in place of what was known before. Only a terminal asks for it. */
  preview(paragraphs: () => readonly string[]): void {
    this.#newParagraphs = paragraphs;
  }

  end(): void {
    if (this.#timer) this.#erase();
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  #draw(): void {
    if (this.#newParagraphs) this.#drawPreview(this.#newParagraphs());
    this.#newParagraphs = undefined;
    const elapsed = performance.now() - this.#started;
    const line = `${FRAMES[Math.floor(elapsed / FRAME_INTERVAL_MS) % FRAMES.length]} ${this.#text} (${Math.floor(elapsed / 1000)} s)`;
    process.stderr.write(`\r\x1b[K${line.slice(0, usableColumns())}`);
  }

  /** What has wrapped or scrolled away could not be erased, so the rows are cut to fit. */
  #drawPreview(paragraphs: readonly string[]): void {
    const width = usableColumns();
    const rows = paragraphs
      .flatMap((paragraph) => wrap({ colour: false, width }, "  ", oneLine(paragraph)))
      .slice(0, Math.max(0, (process.stderr.rows || 24) - 2));
    this.#erase();
    process.stderr.write(rows.map((row) => `${row.slice(0, width)}\n`).join(""));
    this.#rowsAbove = rows.length;
  }

  #erase(): void {
    process.stderr.write(`\r\x1b[K${"\x1b[A\x1b[K".repeat(this.#rowsAbove)}`);
  }
}

function usableColumns(): number {
  return (process.stderr.columns || 80) - 1;
}

export type ProgressLine = Pick<Progress, "show" | "end">;

/** For work whose progress is shown by another line. */
export const NO_PROGRESS: ProgressLine = { show() {}, end() {} };
