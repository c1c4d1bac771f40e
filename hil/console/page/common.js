// Every text reaches the page as a text node, so none can become markup.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export class Refusal extends Error {}

export async function ask(path, options) {
  const response = await fetch(path, options);
  const answer = await response.json();
  if (!response.ok) throw new Refusal(answer.refusal);
  return answer;
}

export function say(text, refused = false) {
  Object.assign($("#message"), { textContent: text, className: refused ? "refused" : "" });
}

// Rebuilds a list only when its content has changed, so that the keyboard's focus survives.
export function show(list, content, items) {
  const key = JSON.stringify(content);
  if (list.dataset.key === key) return;
  list.dataset.key = key;
  list.replaceChildren(...items(content));
}
