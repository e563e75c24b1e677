// Handling a form in the page, without sending it anywhere.

/** Make a handler for `onsubmit`. @param {(fields: Record<string, string>, form: HTMLFormElement) => void} handle */
export function submitted(handle) {
  return (/** @type {SubmitEvent} */ event) => {
    const form = /** @type {HTMLFormElement} */ (event.target);
    event.preventDefault();
    handle(/** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form))), form);
  };
}

/** Make a handler for `onchange` or `oninput`. @param {(value: string) => void} handle */
export function changed(handle) {
  return (/** @type {Event} */ event) => handle(/** @type {HTMLInputElement} */ (event.target).value);
}
