;; One table reaches every site, and a value under a call waits in a temporary.
(module
  (import "env" "pause" (func $pause (param i32) (result i32)))
  (memory 1)
  (func $f (param $x i32) (result i32)
    (i32.add (call $pause (local.get $x)) (call $pause (i32.const 2)))))
