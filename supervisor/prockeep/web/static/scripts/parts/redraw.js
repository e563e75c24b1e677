// Drawing a component again, after something that Preact does not watch has changed.

import { useReducer } from "preact/hooks";

/** @returns {() => void} */
export function useRedraw() {
  const [, bump] = useReducer((count) => count + 1, 0);
  return () => bump(undefined);
}
