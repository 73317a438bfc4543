/** Waits for a request to the apiserver while a write waits for the guard. Rejects at the deadline, and leaves it running. */
export function before<T>(deadline: AbortSignal, work: Promise<T> | undefined): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    Promise.resolve(work).then(resolve, reject);
    const giveUp = (): void => reject(new Error("the apiserver did not answer in time"));
    if (deadline.aborted) giveUp();
    else deadline.addEventListener("abort", giveUp, { once: true });
  });
}
