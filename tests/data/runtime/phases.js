// Runs first(), drops it, and then runs second() for twice as long. V8 reuses the addresses.
const cpu = () => process.cpuUsage().user / 1e6;

function phase(name, seconds) {
  for (const end = cpu() + seconds; cpu() < end; ) {
    const work = new Function(
      `// ${Math.random()}\nreturn function ${name}() { let s = 0; for (let i = 0; i < 4e6; i++) s += i % 7; return s; }`,
    )();
    work();
    globalThis.gc();
  }
}

phase("first", 0.3);
phase("second", 0.6);
