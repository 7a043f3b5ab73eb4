;; An `if` round a site becomes blocks, and its comparison is negated.
(module
  (import "env" "pause" (func $pause (param i32) (result i32)))
  (memory 1)
  (func $f (param $x i32) (result i32)
    (if (result i32) (i32.lt_s (local.get $x) (i32.const 10))
      (then (call $pause (i32.const 1)))
      (else (call $pause (i32.const 2))))))
