// Preloaded into code-server. An extension host and a terminal start with the server's environment, so as a window
// loads, the server takes that window's. This is how windows with homes of their own share one server.
const { subscribe } = require('node:diagnostics_channel');
const { readFileSync } = require('node:fs');

const file = process.env.TEST_WINDOW_ENV;
let taken = {};

subscribe('http.server.request.start', ({ request }) => {
  if (!file || !request.url.startsWith('/?')) return;
  for (const name of Object.keys(taken)) delete process.env[name];
  taken = JSON.parse(readFileSync(file, 'utf8'));
  Object.assign(process.env, taken);
});
