// The token, which is new each time that `prockeep web` starts.

const given = new URLSearchParams(location.search);

export const token = given.get("token") ?? "";

/** The host of the fleet that the page is limited to. */
export const chosenHost = given.get("host");

/** Load the page from another address, at the same view. @param {string} address */
export function moveTo(address) {
  const url = new URL(address);
  url.hash = location.hash;
  if (chosenHost) url.searchParams.set("host", chosenHost);
  location.replace(url);
}

/** A tab that is opened after a restart on the same port hands the new token to the tabs from before. */
export function shareToken() {
  const tabs = new BroadcastChannel("token");
  tabs.onmessage = ({ data }) => {
    if (data !== token) moveTo(`${location.origin}/?${new URLSearchParams({ token: data })}`);
  };
  tabs.postMessage(token);
}
