// JSON.parse rounds long numbers, and moves names such as "2024" to the front of an object. This does neither.

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]|[^\s,:"{}[\]]+/g;
const NAME_ORDER = Symbol("names");

/** A number that JavaScript would round, kept as it was written. */
class LongNumber {
  constructor(digits) {
    this.digits = digits;
  }

  toString() {
    return this.digits;
  }

  toJSON() {
    return JSON.rawJSON(this.digits);
  }
}

export function parseJson(text) {
  const tokens = text.matchAll(JSON_TOKEN);
  const next = () => tokens.next().value[0];

  function read(token) {
    if (token === "[") {
      const list = [];
      while ((token = next()) !== "]") list.push(read(token));
      return list;
    }
    if (token === "{") {
      // With no prototype, "__proto__" and "constructor" are names like any other.
      const object = Object.assign(Object.create(null), { [NAME_ORDER]: [] });
      while ((token = next()) !== "}") {
        const name = JSON.parse(token);
        object[NAME_ORDER].push(name);
        object[name] = read(next());
      }
      return object;
    }
    const value = JSON.parse(token);
    return typeof value === "number" && token.length > 15 && String(value) !== token ? new LongNumber(token) : value;
  }

  return read(next());
}

/** The names of a parsed object, in the order in which they were sent. */
export function namesOf(object) {
  return object[NAME_ORDER];
}

export function isNested(value) {
  return Array.isArray(value) || Boolean(value?.[NAME_ORDER]);
}

export function isNumber(value) {
  return typeof value === "number" || value instanceof LongNumber;
}
