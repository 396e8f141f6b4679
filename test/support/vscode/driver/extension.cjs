const { rmSync } = require('node:fs');
const { createServer } = require('node:net');
const { createInterface } = require('node:readline');
const vscode = require('vscode');

async function answer(line) {
  try {
    const { source, args } = JSON.parse(line);
    const call = new Function('vscode', 'args', `return (${source})(vscode, ...args)`);
    return JSON.stringify({ value: await call(vscode, args) });
  } catch (error) {
    return JSON.stringify({ error: error?.stack ?? String(error) });
  }
}

exports.activate = () => {
  const path = process.env.TEST_DRIVER_SOCKET;
  rmSync(path, { force: true });
  createServer((socket) => {
    createInterface(socket)
      .on('error', () => {})
      .once('line', async (line) => socket.end(await answer(line)));
  }).listen(path);
};
