import type { Readable } from "node:stream";

/** With no terminal, a plugin that has printed nothing for this long is taken to be stuck, and not to be asking. */
const SILENCE_MS = 3000;

/** What a run of a credential plugin is given when its turn comes. */
export interface LoginTurn {
  /** Ends the plugin. */
  readonly timeLimit: AbortSignal;
  /** Set if the plugin's standard error must be piped through this. */
  readonly relay?: ((stderr: Readable) => void) | undefined;
}

export interface LoginOptions {
  readonly timeLimitMs: number;
  /** Called with the context whose plugin may now prompt, and with nothing when it no longer may. */
  onTurn(context?: string): void;
}

/** Runs the credential plugins of several contexts in turn, so that their prompts never overlap. */
export class Logins {
  readonly #options: LoginOptions;
  readonly #running = new Map<string, Promise<string>>();
  #lastTurn: Promise<void> = Promise.resolve();

  constructor(options: LoginOptions) {
    this.#options = options;
  }

  /** Gives the plugin's output. Contexts whose `command` is the same share one run. */
  run(context: string, command: string, plugin: (turn: LoginTurn) => Promise<string>): Promise<string> {
    const running =
      this.#running.get(command) ?? this.#run(context, plugin).finally(() => this.#running.delete(command));
    this.#running.set(command, running);
    return running;
  }

  async #run(context: string, plugin: (turn: LoginTurn) => Promise<string>): Promise<string> {
    let turn: Promise<() => void> | undefined = this.#takeTurn(context);
    const release = await turn;
    const giveWay = (): void => {
      turn = undefined;
      release();
    };
    // On a terminal, a silent plugin may be asking through /dev/tty or a browser.
    const silence = process.stdin.isTTY ? undefined : setTimeout(giveWay, SILENCE_MS);
    const relay = (stderr: Readable): void => {
      stderr.on("data", (chunk) => {
        clearTimeout(silence);
        turn ??= this.#takeTurn(context);
        void turn.then(() => process.stderr.write(chunk));
      });
    };
    try {
      return await plugin({ timeLimit: AbortSignal.timeout(this.#options.timeLimitMs), relay: silence && relay });
    } finally {
      clearTimeout(silence);
      void turn?.then((releaseTurn) => releaseTurn());
    }
  }

  /** Resolves, once all earlier turns have ended, with the function that ends this one. */
  async #takeTurn(context: string): Promise<() => void> {
    const earlier = this.#lastTurn;
    let end = (): void => {};
    this.#lastTurn = new Promise((resolve) => {
      end = resolve;
    });
    await earlier;
    this.#options.onTurn(context);
    return () => {
      this.#options.onTurn();
      end();
    };
  }
}
