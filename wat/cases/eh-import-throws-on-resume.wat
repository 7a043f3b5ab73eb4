;; An import throws when it is resumed. The handler, two frames up, sees the locals as they were.
;; expect: 42
(module
  (import "env" "pause_and_raise" (func $pause_and_raise (param i32)))
  (memory (export "memory") 1)
  (func $inner (call $pause_and_raise (i32.const 1)))
  (func (export "run") (result i32) (local $x i32)
    (block $caught
      (try_table (catch_all $caught)
        (local.set $x (i32.const 42))
        (call $inner)
        (local.set $x (i32.const 0))))
    (local.get $x)))
