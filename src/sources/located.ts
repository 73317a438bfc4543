import { ShapeError } from "../kube/shape.ts";
import type { Locate } from "../text/documents.ts";
import { InputError } from "../text/input-error.ts";

/** Runs a reading of a document, and gives a fault in its shape the file and line. */
export function located<T>(locate: Locate, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof ShapeError ? new InputError(error.message, locate(error.path)) : error;
  }
}
