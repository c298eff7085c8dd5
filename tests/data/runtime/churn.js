// Compiles and drops functions with long names for some seconds, and runs veteran() before and
// after that. Prints the most disk space that its perf map took, and the map's length, in KiB.
const fs = require("fs");

const cpu = () => process.cpuUsage().user / 1e6;
const map = `${process.env.PERFPIPE_JIT}/perf-${process.pid}.map`;
let mostBlocks = 0;

function veteran() {
  let sum = 0;
  for (let i = 0; i < 1e5; i++) sum += i % 7;
  return sum;
}

function serve(seconds) {
  for (const end = cpu() + seconds; cpu() < end; ) veteran();
}

function churn(round) {
  for (let i = 0; i < 20; i++) new Function(`(function ${"f".repeat(400)}${round}_${i}() {})()`)();
  globalThis.gc();
  mostBlocks = Math.max(mostBlocks, fs.statSync(map).blocks);
  if (round < 400) return setTimeout(churn, 15, round + 1);
  serve(0.5);
  console.log(mostBlocks / 2, Math.round(fs.statSync(map).size / 1024));
}

serve(0.5);
churn(0);
