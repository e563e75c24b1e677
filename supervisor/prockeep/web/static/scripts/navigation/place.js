// Where the user was in each view. It lasts as long as the tab, and holds none of a job's output.

const KEPT_PLACES = 200;

/** @type {Map<string, Place>} */
const places = new Map(JSON.parse(sessionStorage.places ?? "[]"));

addEventListener("pagehide", () => {
  sessionStorage.places = JSON.stringify([...places].slice(-KEPT_PLACES));
});

/** Return a view's place, for the view to change. @param {string} hash */
export function placeOf(hash) {
  const place = places.get(hash) ?? {};
  places.delete(hash); // so that the one used last is kept longest
  places.set(hash, place);
  return place;
}

/** @param {string} hash */
export const forgetPlace = (hash) => places.delete(hash);
