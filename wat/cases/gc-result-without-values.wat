;; No value has the result type of $never, so it cannot unwind by returning junk.
;; expect: 42
(module
  (import "env" "pause" (func $pause (param i32) (result i32)))
  (memory (export "memory") 1)
  (tag $done (param i32))
  (func $never (param $x i32) (result (ref none))
    (throw $done (i32.add (call $pause (local.get $x)) (local.get $x))))
  (func (export "run") (result i32)
    (block $caught (result i32)
      (block $other
        (try_table (catch $done $caught) (catch_all $other) (drop (call $never (i32.const 20)))))
      (i32.const -2))
    (i32.add (i32.const 1))))
