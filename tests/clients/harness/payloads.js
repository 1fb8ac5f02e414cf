/** Numbers that a trip through a double would change. */
export const BIG_NUMBERS = [
  "123456789012345678901234567890",
  "9007199254740993",
  "0.1234567890123456789012",
];

/** Payloads, as JSON text, that careless re-encoding or framing would damage. */
export const AWKWARD_PAYLOADS = [
  '{"name":"Zoë Ångström 文書 مرحبا 👩‍🔬","z":1,"a":2}',
  `{"numbers":[${BIG_NUMBERS},1.10,1e2]}`,
  String.raw`{"escapes":"\" \\ \/ \b \f \n \r \t \u0000 \u00e9 \ud83d\ude00"}`,
  JSON.stringify({ separators: "\u2028\u2029\u0085\ufeff", html: "</script><b>&amp;" }),
  JSON.stringify({ framing: "\n\nevent: complete\ndata:\n\n\r\n--graphql--\r\n" }),
  JSON.stringify({ indented: [{ over: "several lines" }] }, null, 2),
  // Long enough that the network splits it, in the middle of a character.
  JSON.stringify({ long: "é文😀".repeat(20_000) }),
];
