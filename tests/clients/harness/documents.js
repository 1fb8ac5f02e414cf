// Makes random GraphQL requests for a schema. About half of them have a mistake.
import * as graphql from "graphql";

const MISTAKE_RATE = 0.025;
const ALIASES = ["x", "y"];
const STRING_LITERALS = ['"red"', '"a.*"', '""', '"\\ud83d\\ude00"', '"\\u00e9\\n"', '"""red"""'];
const WRONG_LITERALS = ["null", "1.5", "3000000000", '"7"', "7", "true", "RED", "{}", "[[1]]"];
const WRONG_VALUES = [null, 1.5, 3000000000, "7", 7, true, "RED", {}, [[1]], [null]];
const WRONG_TYPES = ["String", "Int!", "[ID]", "[String!]", "Boolean", "Viewer", "Nothing"];
const WRONG_SELECTIONS = [
  "nothing",
  "...Nothing",
  "... on Attempt { number }",
  "... on Feed { __typename }",
  "__typename { x }",
  "__typename(x: 1)",
  "__typename @nothing",
  "__typename @skip",
  "__typename @skip(if: false) @skip(if: false)",
  "__typename @include(if: $nothing)",
  "__typename @deprecated",
];

/** Returns a function that gives numbers from 0 to 1, the same ones for the same seed. */
function randomNumbers(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}

class Generator {
  definitions = [];
  variables = {};
  fragments = [];

  constructor(schema, seed, ids) {
    this.schema = schema;
    this.random = randomNumbers(seed);
    this.ids = ids;
  }

  chance(probability) {
    return this.random() < probability;
  }

  mistake() {
    return this.chance(MISTAKE_RATE);
  }

  pick(items) {
    return items[Math.floor(this.random() * items.length)];
  }

  several(least, most, make) {
    return Array.from({ length: least + Math.floor(this.random() * (most - least + 1)) }, make);
  }

  /** Every required one of some arguments or input fields, and a few of the others. */
  chosen(inputs) {
    const isRequired = (input) => graphql.isNonNullType(input.type) && !this.mistake();
    const chosen = inputs.filter((input) => isRequired(input) || this.chance(0.2));
    if (this.mistake()) chosen.push({ name: "nothing", type: graphql.GraphQLString });
    if (chosen.length > 0 && this.mistake()) chosen.push(chosen[0]);
    return chosen;
  }

  /** A variable's value, as JSON. */
  value(type) {
    if (this.mistake()) return this.pick(WRONG_VALUES);
    if (!graphql.isNonNullType(type) && this.chance(0.1)) return null;
    const inner = graphql.getNullableType(type);
    if (graphql.isListType(inner)) {
      const item = () => this.value(inner.ofType);
      return this.chance(0.2) ? item() : this.several(0, 2, item);
    }
    if (graphql.isInputObjectType(inner)) {
      const fields = this.chosen(Object.values(inner.getFields()));
      return Object.fromEntries(fields.map((field) => [field.name, this.value(field.type)]));
    }
    return graphql.valueFromASTUntyped(graphql.parseValue(this.leaf(inner, false)));
  }

  leaf(type, mayUseVariables) {
    if (graphql.isEnumType(type)) return this.pick(type.getValues()).name;
    switch (type.name) {
      case "Int":
        return this.pick(["1", "2", "-1", "2147483647"]);
      case "Boolean":
        return this.pick(["true", "false"]);
      case "ID":
        return this.chance(0.1) ? "7" : JSON.stringify(this.pick(this.ids));
      case "JSON":
        return `{a: [1.5, RED], b: ${this.literal(graphql.GraphQLString, mayUseVariables)}}`;
      default:
        return this.pick(STRING_LITERALS);
    }
  }

  literal(type, mayUseVariables = true) {
    if (mayUseVariables && this.chance(0.3)) return this.variable(type);
    if (this.mistake()) return this.pick([...WRONG_LITERALS, "$nothing"]);
    if (!graphql.isNonNullType(type) && this.chance(0.1)) return "null";
    const inner = graphql.getNullableType(type);
    if (graphql.isListType(inner)) {
      const item = () => this.literal(inner.ofType, mayUseVariables);
      return this.chance(0.1) ? item() : `[${this.several(0, 2, item).join(", ")}]`;
    }
    if (graphql.isInputObjectType(inner)) {
      return `{${this.pairs(Object.values(inner.getFields()), mayUseVariables)}}`;
    }
    return this.leaf(inner, mayUseVariables);
  }

  pairs(inputs, mayUseVariables) {
    const pair = (input) => `${input.name}: ${this.literal(input.type, mayUseVariables)}`;
    return this.chosen(inputs).map(pair).join(", ");
  }

  /** Declares a variable for a place of this type, and returns its name. */
  variable(place) {
    const name = `v${this.definitions.length}`;
    const hasDefault = this.chance(0.2);
    const type = hasDefault || this.mistake() ? graphql.getNullableType(place) : place;
    let spelling = this.mistake() ? this.pick(WRONG_TYPES) : String(type);
    if (this.chance(0.3)) spelling = spelling.replace(/[[\]!]/g, " $& ");
    const defaultValue = hasDefault ? ` = ${this.literal(place, false)}` : "";
    this.definitions.push(`$${name}: ${spelling}${defaultValue}`);

    const isGiven = graphql.isNonNullType(type) ? !this.mistake() : this.chance(0.6);
    if (isGiven) this.variables[name] = this.value(type);
    return `$${name}`;
  }

  directive() {
    if (!this.chance(0.15)) return "";
    const condition = this.literal(new graphql.GraphQLNonNull(graphql.GraphQLBoolean));
    return ` @${this.pick(["skip", "include"])}(if: ${condition})`;
  }

  field(parent, depth, mayHaveDirective = true) {
    const field = this.pick(Object.values(parent.getFields()));
    const alias = this.chance(0.15) ? `${this.pick(ALIASES)}: ` : "";
    const pairs = this.pairs(field.args, true);
    const directive = mayHaveDirective ? this.directive() : "";
    const type = graphql.getNamedType(field.type);
    const hasFields = graphql.isObjectType(type) && !this.mistake();
    const fields = hasFields ? ` ${this.selections(type, depth + 1)}` : "";
    return `${alias}${field.name}${pairs && `(${pairs})`}${directive}${fields}`;
  }

  selection(parent, depth) {
    if (this.mistake()) return this.pick(WRONG_SELECTIONS);
    if (this.chance(0.1)) return "__typename";
    if (depth > 3 || this.chance(0.8)) return this.field(parent, depth);

    const fields = this.selections(parent, depth + 1);
    if (this.chance(0.5)) {
      return `...${this.pick(["", ` on ${parent}`])}${this.directive()} ${fields}`;
    }
    const name = `F${this.fragments.length}`;
    this.fragments.push(`fragment ${name} on ${parent} ${fields}`);
    return `...${name}${this.directive()}${this.chance(0.2) ? ` ...${name}` : ""}`;
  }

  selections(parent, depth) {
    const count = depth === 0 ? 2 : 3;
    return `{ ${this.several(1, count, () => this.selection(parent, depth)).join(" ")} }`;
  }

  subscriptionRoot(root) {
    const field = this.field(root, 0, false);
    if (this.chance(0.1)) return `{ ${field} ${this.pick(["__typename", field, `z: ${field}`])} }`;
    return this.chance(0.2) ? `{ ... on ${root} { ${field} } }` : `{ ${field} }`;
  }

  request(kind) {
    const root = this.schema.getRootType(kind);
    const body = kind === "subscription" ? this.subscriptionRoot(root) : this.selections(root, 0);
    if (this.mistake()) this.definitions.push(this.pick(["$unused: Int", "$v0: Int"]));
    if (this.mistake()) {
      const extras = ["{ __typename }", "query Main { __typename }", "type T { a: Int }", "}"];
      this.fragments.push(this.pick([...extras, "fragment Unused on Query { __typename }"]));
    }
    if (this.chance(0.1)) this.fragments.push("query Other { __typename }");

    const definitions = this.definitions.length > 0 ? `(${this.definitions.join(", ")})` : "";
    const query = [`${kind} Main${definitions} ${body}`, ...this.fragments].join("\n");
    const operationName = this.mistake() ? "Nothing" : this.pick(["Main", "Main", null]);
    return { query, variables: this.variables, operationName };
  }
}

/** `kind` is query, mutation or subscription. `ids` are the values to use for `ID`. */
export function randomRequest(schema, kind, seed, ids) {
  return new Generator(schema, seed, ids).request(kind);
}
