export function requiredVariable(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`Set the environment variable ${name}. README.md shows how.`);
  return value;
}

export const GATEWAY_URL = requiredVariable("FEEDGATE_URL");

/** The organization that `feedgate dev` creates. */
export const ORGANIZATION = "demo";
