// embedded.js - the JSON that html.c put in the page, compressed if there was much of it.

function unpack(base64) {
	const text = atob(base64);
	const bytes = new Uint8Array(text.length);

	for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
	return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

const { type, text: content } = document.getElementById("profile");

export const embedded = type === "application/gzip" ? await unpack(content) : JSON.parse(content);
