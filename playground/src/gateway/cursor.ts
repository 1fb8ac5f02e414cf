// A cursor is a UUIDv7: 48 bits of Unix milliseconds, then 74 more around a version and a variant.
// Packed into one number without those two constants, cursors count in the order of the log.

const LOW_BITS = 62n;
const BITS_AFTER_TIME = 74n;

export const CURSOR_PATTERN = "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}";

/** The cursor that divides what arrived before this time from the rest. */
export function cursorAt(time: Date): string {
  return unpack(BigInt(time.getTime()) << BITS_AFTER_TIME);
}

/** The very next cursor, which turns an exclusive bound into an inclusive one. */
export function successor(cursor: string): string {
  return unpack(pack(cursor) + 1n);
}

function pack(cursor: string): bigint {
  const id = BigInt(`0x${cursor.replaceAll("-", "")}`);
  const middle = BigInt.asUintN(12, id >> 64n);
  return ((id >> 80n) << BITS_AFTER_TIME) | (middle << LOW_BITS) | BigInt.asUintN(62, id);
}

function unpack(packed: bigint): string {
  const middle = BigInt.asUintN(12, packed >> LOW_BITS);
  const high = ((packed >> BITS_AFTER_TIME) << 16n) | 0x7000n | middle;
  const id = (high << 64n) | (0b10n << LOW_BITS) | BigInt.asUintN(62, packed);
  const hex = id.toString(16).padStart(32, "0");
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
