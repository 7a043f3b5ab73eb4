// What JSPI does in a number of situations. The polyfill must give the same answers as an engine's own.

export const GUEST = `(module
  (import "env" "wait" (func $wait (param i32) (result i32)))
  (import "env" "plain" (func $plain (param i32) (result externref)))
  (import "env" "pair" (func $pair (param i64) (result i64 externref)))
  (memory 1)
  (table (export "table") funcref (elem $hidden))
  (global $count (export "count") (mut i32) (i32.const 0))
  (func $run (export "run") (param i32) (result i32)
    (global.set $count (i32.add (global.get $count) (i32.const 1)))
    (i32.add (call $wait (local.get 0)) (local.get 0))
    (global.set $count (i32.add (global.get $count) (i32.const 10))))
  (func $hidden (result i32) (call $run (i32.const 4)))
  (func (export "quick") (result i32) (i32.const 5))
  (func (export "through_js") (param i32) (result externref) (call $plain (local.get 0)))
  (func (export "pair") (param i64) (result i64 externref) (call $pair (local.get 0)))
  (func (export "catches") (result i32) try (result i32) (call $wait (i32.const 0)) catch_all (i32.const -1) end)
  (func (export "traps") (drop (call $wait (i32.const 0))) unreachable))`;

export async function observe(bytes) {
  const { Suspending, promising } = WebAssembly;
  const outcome = async (action) => {
    try {
      return JSON.stringify(await action(), (_, value) => (typeof value === 'bigint' ? `${value}n` : value));
    } catch (error) {
      return `throws ${error.name ?? error}`;
    }
  };
  const imports = (wait, plain = () => {}) => ({
    env: { wait: new Suspending(wait), plain, pair: new Suspending(async (value) => [value + 1n, 'text']) },
  });
  const start = async (...args) => (await WebAssembly.instantiate(bytes, imports(...args))).instance.exports;
  const echo = async (value) => value;
  const response = () => new Response(bytes, { headers: { 'content-type': 'application/wasm' } });
  const whenDone = async (wait) => {
    const { run, count } = await start(wait);
    const promise = promising(run)(2);
    return [count.value, await promise, count.value];
  };

  const scenarios = {
    'a promise': () => whenDone(echo),
    'a plain value suspends too': () => whenDone((value) => value),
    // oxlint-disable-next-line no-thenable
    'a thenable': () => whenDone((value) => ({ then: (resolve) => resolve(value) })),
    'no suspension': async () => promising((await start(echo)).quick)() instanceof Promise,
    'exports stay synchronous and real': async () => {
      const exports = await start(echo);
      exports.table.set(0, exports.quick);
      return [Object.keys(exports), exports.quick(), exports.run.length, exports.run.name, Object.isFrozen(exports)];
    },
    'i64 and several results': async () => promising((await start(echo)).pair)(7n),
    'a function from a table': async () => promising((await start(echo)).table.get(0))(),
    'a rejection': async () => promising((await start(() => Promise.reject('no'))).run)(1),
    'a caught rejection': async () => promising((await start(() => Promise.reject('no'))).catches)(),
    'a throw is not delayed': async () => promising((await start(() => { throw 'now'; })).catches)(),
    'a trap': async () => promising((await start(echo)).traps)(),
    'without promising': async () => (await start(echo)).run(1),
    'without promising, is the import called': async () => {
      let calls = 0;
      const exports = await start(async () => ++calls);
      return [exports.catches(), calls];
    },
    'through JavaScript': async () => {
      const exports = await start(echo, (value) => exports.run(value));
      return promising(exports.through_js)(1);
    },
    'a promising call from an import': async () => {
      const exports = await start(echo, (value) => promising(exports.run)(value));
      return promising(exports.through_js)(3);
    },
    'calls end in any order': async () => {
      const [resolvers, ends] = [[], []];
      const run = promising((await start(() => new Promise((resolve) => resolvers.push(resolve)))).run);
      const calls = [0, 1, 2].map((id) => run(id).then((result) => ends.push(result)));
      for (const id of [1, 0, 2]) await (resolvers[id](10), calls[id]);
      return ends;
    },
    'every way to instantiate': async () => {
      const modules = [new WebAssembly.Module(bytes), await WebAssembly.compile(bytes), await WebAssembly.compileStreaming(response())];
      const { module, instance } = await WebAssembly.instantiateStreaming(response(), imports(echo));
      const instances = [instance, await WebAssembly.instantiate(module, imports(echo))];
      instances.push(...modules.map((each) => new WebAssembly.Instance(each, imports(echo))));
      const results = instances.map((each) => each instanceof WebAssembly.Instance && promising(each.exports.run)(1));
      return [await Promise.all(results), WebAssembly.Module.exports(module).length, module instanceof WebAssembly.Module];
    },
    'no Suspending import': async () => {
      const { instance } = await WebAssembly.instantiate(bytes, { env: { wait: () => 1, plain() {}, pair() {} } });
      return [instance.exports.run(2), await promising(instance.exports.run)(2)];
    },
    'a missing import': () => WebAssembly.instantiate(bytes, { env: { wait: new Suspending(echo) } }),
    'no imports': () => WebAssembly.instantiate(bytes),
    'bad bytes': () => WebAssembly.instantiate(new Uint8Array(3)),
    'no bytes': () => WebAssembly.compile('text'),
    'Suspending of no function': () => new Suspending({}),
    'Suspending without new': () => Suspending(echo),
    'promising of a JavaScript function': () => promising(echo),
    'SuspendError': () => [new WebAssembly.SuspendError('why') instanceof Error, String(new WebAssembly.SuspendError('why'))],
  };
  const seen = {};
  for (const [name, scenario] of Object.entries(scenarios)) seen[name] = await outcome(scenario);
  return seen;
}
