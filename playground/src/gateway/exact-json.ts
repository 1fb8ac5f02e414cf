declare global {
  interface JSON {
    /** Older browsers do not have it. */
    rawJSON?(text: string): unknown;
  }
}

/**
 * Like `JSON.parse`, but a number that JavaScript would round, such as a 64-bit id in a webhook's
 * condition, becomes an object that `JSON.stringify` writes with its original digits.
 */
export function parseKeepingNumbers(json: string): ReturnType<JSON["parse"]> {
  return JSON.parse(json, (_key, value, context?: { source?: string }) => {
    const source = context?.source;
    if (typeof value !== "number" || !source || source === String(value)) return value;
    return JSON.rawJSON?.(source) ?? value;
  });
}
