// dom.js - the page's elements, and small ways to make more. Names only ever become text nodes.
/* exported amountText, figureOf, make, makeButton, redraw, setPressed, swatch, ui */
/* global formatShare, formatWeight */

const ui = Object.fromEntries([...document.querySelectorAll("[id]")].map((each) => [each.id, each]));

// make("p.quiet", "text") is a <p class="quiet">. Children that are false, null or "" are left out.
function make(selector, ...children) {
	const [tag, ...classes] = selector.split(".");
	const element = document.createElement(tag);

	element.classList.add(...classes);
	element.append(...children.filter(Boolean));
	return element;
}

function makeButton(selector, title, action, ...children) {
	const button = make(selector, ...children);

	button.title = title;
	button.addEventListener("click", action);
	return button;
}

function setPressed(button, isPressed) {
	button.setAttribute("aria-pressed", isPressed);
	return button;
}

function swatch(fill) {
	const square = make("i.swatch");

	square.style.background = fill;
	return square;
}

// Replaces an element's children, and keeps the keyboard's focus at the same place among its buttons.
function redraw(element, ...children) {
	const focused = [...element.querySelectorAll("button")].indexOf(document.activeElement);

	element.replaceChildren(...children.filter(Boolean));
	if (focused < 0) return;

	const buttons = element.querySelectorAll("button");

	(buttons[Math.min(focused, buttons.length - 1)] ?? ui.chart).focus({ preventScroll: true });
}

function amountText(weight, whole, unit) {
	return `${formatWeight(weight, unit)} (${formatShare(weight, whole)})`;
}

// An amount's share, or in a diff its change.
function figureOf({ change, weights }, amount) {
	if (!change) return make("b", formatShare(amount.weight, weights.whole.weight));

	const tone = ["shrank", "quiet", "grew"][Math.sign(change.real(amount)) + 1];

	return make(`b.${tone}`, change.brief(amount));
}
