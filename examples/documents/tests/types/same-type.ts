/** True only if the two types are identical. Unlike an assignment, `any` does not pass. */
type IsSame<A, B> =
  (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

/** `typeOf(value).is<string>(true)` compiles only if the type of `value` is exactly `string`. */
export declare function typeOf<Actual>(value: Actual): {
  is<Expected>(isSame: IsSame<Actual, Expected>): void;
};
